#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/prediction.h"
#include "cli/report/differences.h"
#include "cli/report/json.h"
#include "cli/traces.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

struct DiffOptions {
  std::string a;
  std::string b;
  std::vector<std::string> folders;
  bool json = false;
  bool redacts = false;
};

// Returns nullopt for an environment.
std::optional<TraceSet> traces_of(const std::string& path, const std::vector<std::string>& folders,
                                  const std::shared_ptr<PrivateFolders>& hidden) {
  const bool is_job_id = (!folders.empty() || !is_present(path)) &&
                         !has_any(path, {"/", "python"}) && !is_trace(path) &&
                         path.find_first_of("0123456789") != std::string::npos;
  if (is_job_id)
    return TraceSet(
        {.paths = folders, .job = path, .redacts = hidden != nullptr, .hidden = hidden});
  if (is_folder(path) ? is_present(path + "/bin") || is_present(path + "/env/bin")
                      : !is_pipe(path) && !is_trace(path))
    return std::nullopt;
  return TraceSet({.paths = {path}, .job = {}, .redacts = hidden != nullptr, .hidden = hidden});
}

Side side_of(const std::string& path, std::optional<TraceSet>& traces,
             const PrivateFolders* hidden) {
  Side side;
  if (traces) {
    traces->for_each([&](const ProcessReport& process) { side.add(process); });
    if (const auto& jobs = traces->overview().jobs().all();
        jobs.size() > 1 && !traces->selection().job.empty())
      complain(
          fmt::format("{} means {} tasks or runs, taken together. To choose one, write it as {}",
                      path, jobs.size(), jobs.back().name()));
  } else {
    for (const ProcessReport& report : diagnose(predict(path, {}), hidden)) side.add(report);
  }
  return side;
}

Lines difference_lines(const std::vector<Difference>& all) {
  Lines lines;
  for (const Difference& difference : all) {
    lines.push_back(difference.name);
    for (const auto& [label, texts] : {std::pair{"A", difference.a}, {"B", difference.b}}) {
      for (const std::string& text : texts.empty() ? std::vector<std::string>{"(none)"} : texts)
        lines.push_back(detail_line({label, text}));
    }
  }
  return lines;
}

int diff(const DiffOptions& options) {
  // Both sides must hide the same folders, or equal paths would differ.
  const auto hidden = options.redacts ? std::make_shared<PrivateFolders>() : nullptr;
  std::optional<TraceSet> traces_a = traces_of(options.a, options.folders, hidden);
  std::optional<TraceSet> traces_b = traces_of(options.b, options.folders, hidden);
  const Side a = side_of(options.a, traces_a, hidden.get());
  const std::vector<Difference> all = differences(a, side_of(options.b, traces_b, hidden.get()));
  if (options.json) {
    OrderedJson json = {{"schema", 1}, {"differences", OrderedJson::array()}};
    for (const Difference& difference : all)
      json["differences"].push_back(
          {{"name", difference.name}, {"a", difference.a}, {"b", difference.b}});
    print(dumped(json, 2) + "\n");
  } else {
    show(difference_lines(all));
  }
  return all.empty() ? 0 : 1;
}

}  // namespace

void add_diff_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<DiffOptions>();
  CLI::App* command =
      app.add_subcommand("diff", "Show what differs between two runs or two environments");
  command
      ->add_option("A", options->a,
                   "The first side: a job id, a trace, a folder of traces, a python program or an "
                   "environment folder")
      ->required();
  command->add_option("B", options->b, "The second side, in any of the same forms")->required();
  command
      ->add_option("--dir", options->folders,
                   "Look for job ids in this folder (default: the folder that jobs write to)")
      ->allow_extra_args(false);
  command->add_flag("--json", options->json, kJsonHelp);
  command->add_flag("--redact", options->redacts, kRedactHelp);
  command->footer(
      "The exit status is 0 if nothing important differs, 1 if something does, and 2 if a side "
      "cannot be read.\nExample:\n"
      "  tfguard diff --dir /shared/traces 8811 8812\n"
      "  tfguard diff yesterday.tfguard ~/envs/old");
  command->callback([options, &status] { status = diff(*options); });
}

}  // namespace tfguard
