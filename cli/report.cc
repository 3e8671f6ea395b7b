#include <CLI/CLI.hpp>

#include "base/files.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/trace_report.h"

namespace tfguard {
namespace {

struct ReportOptions {
  Selection selection;
  bool is_full = false;
  bool json = false;
  std::string html;
};

int report(const ReportOptions& options) {
  refuse_to_overwrite_a_trace(options.html);
  TraceSet traces(options.selection);
  JsonReport json(traces.size());
  if (options.json) {
    traces.render_each([&](const ProcessReport& process) { return json.render(process); },
                       [&](const std::string& rendered) { print(json.add(rendered)); });
    print(json.finish(traces.overview()));
  } else {
    traces.build_overview();
  }
  if (!options.html.empty()) {
    const int error = write_file(options.html, report_page(traces), 0666);
    if (error != 0) throw Refusal("cannot write " + options.html + ": " + errno_text(error));
  } else if (!options.json) {
    show(report_lines(traces, options.is_full ? Depth::kFull : Depth::kBrief));
  }
  return traces.overview().has_error() ? 1 : 0;
}

}  // namespace

void add_report_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App* command =
      app.add_subcommand("report", "Explain what happened in a job, from its traces");
  command->add_option("paths", options->selection.paths,
                      "Trace files, or folders of them (default: the latest job)");
  command->add_option("--job", options->selection.job,
                      "Report only on the processes with this job id");
  command->add_option_function<int64_t>(
      "--pid", [options](int64_t pid) { options->selection.pid = pid; },
      "Report only on the process with this id");
  command->add_option("--user", options->selection.user,
                      "Report only on the processes of this user, by name or number");
  add_since_option(
      *command, options->selection.since_unix_ns,
      "Report only on the processes that have run since then, such as 2h or 2026-03-01");
  command->add_flag("--full", options->is_full, "Give all the evidence, and not only the verdict");
  command->add_flag("--json", options->json, kJsonHelp);
  command->add_option("--html", options->html,
                      "Write the report to this file, as one HTML page that needs no other file");
  command->add_flag("--redact", options->selection.redacts, kRedactHelp);
  command->footer(
      "The exit status is 0 if no finding is an error, 1 if one is, and 2 if no trace can be "
      "read.\nExample:\n"
      "  tfguard report /shared/traces --job 8812 --redact --html ticket.html");
  command->callback([options, &status] { status = report(*options); });
}

}  // namespace tfguard
