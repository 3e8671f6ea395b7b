#include "forensics/present/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/knowledge/releases.h"

namespace tfguard {
namespace {

// A TensorFlow built with Bazel can list hundreds of folders.
constexpr size_t kMaxFoldersShown = 8;

// Starts a new line whenever the next folder would make the line too long to read.
Lines tried_lines(const std::vector<std::string>& paths, SearchSource rule) {
  constexpr size_t kWidth = 100;
  std::vector<std::string> groups;
  for (const std::string& path : paths) {
    if (groups.empty() || groups.back().size() + path.size() > kWidth) {
      groups.push_back(path);
    } else {
      groups.back() += ", " + path;
    }
  }
  Lines lines;
  for (const std::string& group : groups)
    lines.push_back(detail_line({"tried", fmt::format("{} ({})", group, name_of(rule))}));
  return lines;
}

Lines searched_lines(const std::vector<Place>& places) {
  Lines lines;
  for (auto place = places.begin(); place != places.end();) {
    const SearchSource rule = place->rule;
    // A missing folder is normal in a build's RPATH, but may be a mistake in a path from the user.
    const bool shows_missing = rule == SearchSource::kLdLibraryPath || rule == SearchSource::kPath;
    std::vector<std::string> paths;
    size_t left_out = 0;
    for (; place != places.end() && place->rule == rule; ++place) {
      if (paths.size() == kMaxFoldersShown || (!place->exists && !shows_missing)) {
        ++left_out;
      } else {
        paths.push_back(place->path + (place->exists ? "" : " [missing]"));
      }
    }
    if (left_out != 0)
      paths.push_back(paths.empty() ? counted(left_out, "missing folder")
                                    : fmt::format("and {} more", left_out));
    append(lines, tried_lines(paths, rule));
  }
  return lines;
}

OrderedJson frames_json(const std::vector<Frame>& frames) {
  OrderedJson array = OrderedJson::array();
  for (const Frame& frame : frames)
    array.push_back(
        object_of({{"file", frame.file}, {"line", frame.line}, {"function", frame.function}}));
  return array;
}

OrderedJson number_or_null(uint32_t number) {
  return number == 0 ? OrderedJson() : OrderedJson(number);
}

}  // namespace

std::string with_version(const std::string& path, const SourcedVersion& version) {
  const std::string number = version.number.text();
  return number.empty() || path.ends_with(".so." + number) ? path : path + ", version " + number;
}

std::string framework_line(const Framework& framework) {
  const std::string line = fmt::format(
      "{} {}", framework.title(),
      framework.version.text().empty() ? "of unknown version" : framework.version.text());
  if (framework.is_cpu_build) return line + ", built for the CPU only";
  const SourcedVersion cudnn = compiled_cudnn(framework);
  std::vector<std::string> built_for;
  if (framework.cuda.known()) built_for.push_back("CUDA " + framework.cuda.text());
  if (cudnn.number.known()) {
    built_for.push_back(fmt::format("cuDNN {}{}", cudnn.number.text(),
                                    cudnn.source == VersionSource::kTable ? " (estimated)" : ""));
  }
  if (built_for.empty()) return line + ", whose files name no CUDA version";
  return fmt::format("{}, built for {}", line, fmt::join(built_for, " and "));
}

Lines driver_lines(const Driver& driver) {
  Lines lines;
  for (const Device& device : driver.devices) {
    lines.push_back(fmt::format("GPU {}: {}, compute capability {}, driver for CUDA {}",
                                lines.size(), device.name, device.compute_capability.text(),
                                driver.cuda.text()));
  }
  return lines;
}

Lines compile_lines(const Facts& facts, const GpuCode& code) {
  if (code.is_generated || fit_of(facts, code.path) != Fit::kCompiled) return {};
  return {
      fmt::format("{} has no compiled code for this GPU, only PTX, so the first start waits while "
                  "the driver compiles it",
                  file_name(code.path))};
}

Lines library_lines(const Library& library) {
  const std::string requester =
      library.requested_by.empty() ? "" : fmt::format(" for {}", file_name(library.requested_by));
  Lines lines;
  if (library.state == LoadState::kLoaded) {
    lines = {fmt::format(
        "{} -> {} ({}){}", library.name, with_version(library.path, library.version),
        library.found_by == SearchSource::kUnknown ? "reason unknown" : name_of(library.found_by),
        requester)};
  } else if (library.state == LoadState::kRequested) {
    lines = {fmt::format(
        "{} was requested{}, but the trace does not say whether it was loaded", library.name,
        requester.empty() ? "" : " by " + std::string(file_name(library.requested_by)))};
  } else {
    // The search was not the problem if it found a file that lacks a symbol.
    if (!has_any(library.loader_message, {"undefined symbol"}))
      lines = searched_lines(library.searched);
    if (library.unlisted_places != 0)
      lines.push_back(detail_line({"tried", counted(library.unlisted_places, "more folder")}));
    lines.insert(lines.begin(), fmt::format("{} was not loaded{}: {}", library.name, requester,
                                            library.loader_message.empty()
                                                ? "tfguard did not see the loader's message"
                                                : library.loader_message));
  }
  for (const Copy& copy : library.other_copies) {
    lines.push_back(
        detail_line({"not used", fmt::format("{} ({})", with_version(copy.path, copy.version),
                                             copy.found_at.rule == SearchSource::kUnknown
                                                 ? "not searched"
                                                 : name_of(copy.found_at.rule))}));
  }
  return lines;
}

std::string process_title(const Process& process) {
  return fmt::format("Process {} on {}{}: {}", process.pid, process.host,
                     process.rank ? fmt::format(", rank {}", *process.rank) : "",
                     command_line(process));
}

// strsignal is not used, because it reads the job's environment to find a translation.
std::string_view signal_phrase(int signal) {
  constexpr std::pair<int, std::string_view> kSignals[] = {
      {SIGHUP, "SIGHUP"},
      {SIGINT, "SIGINT"},
      {SIGQUIT, "SIGQUIT"},
      {SIGILL, "SIGILL, an illegal instruction"},
      {SIGABRT, "SIGABRT"},
      {SIGBUS, "SIGBUS, a bus error"},
      {SIGFPE, "SIGFPE, an arithmetic error"},
      {SIGKILL, "SIGKILL"},
      {SIGSEGV, "SIGSEGV, a segmentation fault"},
      {SIGPIPE, "SIGPIPE, a closed pipe"},
      {SIGTERM, "SIGTERM"},
      {SIGXCPU, "SIGXCPU, the limit on CPU time"}};
  const auto* const found =
      std::ranges::find(kSignals, signal, &std::pair<int, std::string_view>::first);
  return found == std::end(kSignals) ? "" : found->second;
}

std::string ending_phrase(std::optional<int> status, std::optional<int> signal) {
  if (!signal) return fmt::format("exited with status {}", status.value_or(0));
  const std::string_view name = signal_phrase(*signal);
  return fmt::format("was ended by signal {}{}", *signal,
                     name.empty() ? "" : fmt::format(" ({})", name));
}

std::string line_of(const Facts& facts, const Frame& frame) {
  std::string_view file = frame.file;
  if (const std::string here = facts.process.working_folder + "/";
      here.size() > 2 && file.starts_with(here))
    file.remove_prefix(here.size());
  return fmt::format("{}:{}", file, frame.line);
}

std::string step_phrase(Step step) {
  if (step.call == 0) return fmt::format("on its run {}", step.number);
  return step.call == 1 ? fmt::format("in step {}", step.number)
                        : fmt::format("on its call {} in step {}", step.call, step.number);
}

std::string site_phrase(const Facts& facts, const CallSite& site) {
  if (!site.is_named()) return "";
  std::string phrase =
      site.op.empty() ? "the call" : (site.is_backward ? "backward op " : "op ") + site.op;
  if (!site.op_type.empty() && site.op_type != site.op) phrase += " (" + site.op_type + ")";
  for (const Frame& source : site.sources)
    phrase += (&source == site.sources.data() ? " at " : " or ") + line_of(facts, source);
  return site.step.number == 0 ? phrase : phrase + ", " + step_phrase(site.step);
}

std::string earlier_op_phrase(const Facts& facts, const CallSite& site) {
  return fmt::format(
      "once every call was checked, the first bad one was {}. That is the source, unless the NaN "
      "has reached the weights by then",
      site_phrase(facts, site));
}

OrderedJson object_of(std::initializer_list<JsonMember> members) {
  OrderedJson::object_t object;
  object.reserve(members.size());
  for (const JsonMember& member : members) object.emplace_back(member.key, std::move(member.value));
  return object;
}

OrderedJson site_json(const CallSite& site) {
  const Frame source = site.sources.size() == 1 ? site.sources.front() : Frame();
  return object_of({{"op", text_or_null(site.op)},
                    {"op_type", text_or_null(site.op_type)},
                    {"step", number_or_null(site.step.number)},
                    {"call_in_step", number_or_null(site.step.call)},
                    {"is_backward", site.is_backward},
                    {"file", text_or_null(source.file)},
                    {"line", number_or_null(source.line)},
                    {"function", text_or_null(source.function)},
                    {"candidates", frames_json(site.sources)},
                    {"stack", frames_json(site.stack)},
                    {"unknown_because", text_or_null(site.why_unknown)}});
}

std::string when(uint64_t time_ns, int64_t thread) {
  return fmt::format("{:.3f} s after the start, on thread {}", static_cast<double>(time_ns) / 1e9,
                     thread);
}

std::string card_phrase(const Device& card) {
  return card.uuid + (card.uuid.empty() || card.pci.empty() ? "" : " at ") + card.pci;
}

}  // namespace tfguard
