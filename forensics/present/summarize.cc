// What a list of jobs, or a report on thousands of processes, needs to know about one of them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/files.h"
#include "forensics/knowledge/functions.h"
#include "forensics/present/commentary.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

std::string build_of(const std::string& id) {
  return id.empty() ? "" : ", build " + id.substr(0, 12);
}

void add_libraries(const Facts& facts, Aspects& aspects) {
  for (const Library& library : facts.libraries) {
    if (!library.is_first_load()) continue;
    Aspect& aspect = aspects[std::string(library_stem(file_name(library.name)))];
    const char* separator = aspect.text.empty() ? "" : " and ";
    aspect.identity += fmt::format("{} {};", library.version_on_disk.text(), library.build_id);
    aspect.text +=
        fmt::format("{}{}{} ({})", separator, with_version(library.path, library.version),
                    build_of(library.build_id), name_of(library.found_by));
  }
  const auto add_failure = [&](const std::string& name, const std::string& why) {
    aspects.try_emplace(std::string(library_stem(file_name(name))),
                        Aspect{"no " + name, name + " " + why});
  };
  for (const Library& library : facts.libraries) {
    if (library.state == LoadState::kFailed)
      add_failure(library.name, library.damaged_file.empty() ? "does not load" : "is damaged");
  }
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    for (const MissingLibrary& library : unmet.libraries) add_failure(library.name, "is not found");
  }
}

Aspects stack_aspects(const Facts& facts) {
  Aspects aspects;
  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) aspects[name] = {text, text};
  };
  if (facts.framework) {
    add("framework", framework_line(*facts.framework) + build_of(facts.framework->build_id));
    aspects["framework"].text += ", in " + facts.framework->folder;
    add("Python", facts.framework->environment.python.text());
  }
  add_libraries(facts, aspects);
  std::set<std::string> gpus;
  for (const Device& device : facts.driver.devices)
    gpus.insert(fmt::format("{} ({})", device.name, device.compute_capability.text()));
  add("GPU", fmt::format("{}", fmt::join(gpus, ", ")));
  add("driver", facts.driver.cuda.known() ? "for CUDA " + facts.driver.cuda.text() : "");
  add("kernel module", facts.process.kernel_module.text());
  add("glibc", facts.process.glibc.text());
  return aspects;
}

Headline headline_of(const Facts& facts, const Finding& finding) {
  const Device* card = card_of(facts, finding);
  return {finding.id,
          finding.severity,
          hedged(finding.summary, finding.confidence),
          finding.subject,
          finding.cause,
          finding.source ? line_of(facts, *finding.source) : "",
          card ? std::optional(*card) : std::nullopt,
          finding.blames_card && !finding.cause && finding.severity == Severity::kError};
}

std::string death_of(const Facts& facts, const Failure& failure) {
  if (facts.exception) return facts.exception->type;
  const int signal = failure.likely_signal();
  if (signal == 0) return failure.status ? fmt::format("status {}", *failure.status) : "";
  const std::string_view name = signal_phrase(signal);
  return name.empty() ? fmt::format("signal {}", signal)
                      : std::string(name.substr(0, name.find(',')));
}

std::optional<int64_t> end_time_of(const Facts& facts) {
  if (!facts.ending && !facts.exit && !facts.activity.termination) return std::nullopt;
  const uint64_t last_call_ns =
      facts.activity.calls.empty() ? 0 : facts.activity.calls.back().start_ns;
  return static_cast<int64_t>(facts.process.start_unix_ns +
                              (facts.ending ? facts.ending->time_ns : last_call_ns));
}

}  // namespace

ProcessSummary summarize(const Facts& facts, const Findings& findings) {
  ProcessSummary summary{facts.process,
                         end_time_of(facts),
                         facts.framework ? framework_line(*facts.framework) : "",
                         stack_aspects(facts),
                         {},
                         {},
                         facts.activity.coverage.seen,
                         facts.activity.coverage.checked};
  summary.process.environment.clear();
  summary.clean_peers = facts.clean_peers.value_or(CleanPeers());
  for (const UsedDevice& used : facts.used_devices) {
    if (const Device* card = facts.card(used.device)) summary.used_cards.push_back(*card);
  }
  if (const Device* only = facts.card({}); only && summary.used_cards.empty())
    summary.used_cards = {*only};
  for (const Finding& finding : findings) {
    summary.findings.push_back(headline_of(facts, finding));
    if (const auto* job = finding.as<JobFailure>(); job && finding.is_complaint()) {
      summary.death = death_of(facts, job->failure);
      summary.is_commands_death = job->failure.is_commands && !facts.exception;
    }
  }
  for (const FunctionTotals& function : facts.activity.functions) {
    const std::string& name = function.name;
    if (is_for(Purpose::kCollective, name)) {
      summary.collectives += function.calls;
    } else if (function.output > OutputKind::kNone || is_for(Purpose::kLaunch, name)) {
      summary.launches += function.calls;
    }
  }
  return summary;
}

ProcessSummary summarize(const Facts& facts) {
  return summarize(facts, present(facts, without_plan(find_problems(facts))).findings);
}

}  // namespace tfguard
