#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/files.h"
#include "cli/accounting.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/report/metrics.h"
#include "cli/traces.h"

namespace tfguard {
namespace {

struct ExportOptions {
  Selection selection;
  std::string format = "jsonl";
  std::string output;
};

// A collector may read the file at any moment, so it must never see a part of it.
void replace_file(const std::string& typed, const std::string& text) {
  const std::string path = real_path(typed).empty() ? typed : real_path(typed);
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  const bool is_special = exists && !S_ISREG(old.st_mode);
  const std::string written =
      is_special ? path : path + "." + host_name() + "-" + std::to_string(getpid());
  int error = write_file(written, text, 0666);
  if (error == 0 && exists && !is_special) chmod(written.c_str(), old.st_mode & ACCESSPERMS);
  if (error == 0 && !is_special && std::rename(written.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return;
  if (!is_special) unlink(written.c_str());
  throw Refusal("cannot write " + typed + ": " + errno_text(error));
}

void export_metrics(const ExportOptions& options) {
  Selection selection = options.selection;
  selection.wants_every_job = true;
  TraceSet traces(selection);
  if (!traces.has_source())
    throw Refusal("the folder of traces cannot be read, so no metrics are written");
  Metrics metrics;
  traces.skim([&](const Sighting& sighting) { metrics.add(sighting); });
  settle_with_slurm(metrics.jobs());
  const std::string text =
      metrics.text(traces.overview().unread_folders + traces.overview().unread_traces);
  options.output.empty() || options.output == "-" ? print(text)
                                                  : replace_file(options.output, text);
}

void export_events(const ExportOptions& options) {
  refuse_to_overwrite_a_trace(options.output);
  if (options.format == "prometheus") return export_metrics(options);
  const bool is_timeline = options.format == "perfetto";
  bool is_open = options.output.empty() || options.output == "-";
  Timeline timeline;
  TraceSet(options.selection).for_each([&](const ProcessReport& process) {
    // The file is opened this late so that a mistake in the other arguments does not truncate
    // it.
    if (!is_open && !std::freopen(options.output.c_str(), "w", stdout))
      throw Refusal("cannot write " + options.output + ": " + errno_text(errno));
    is_open = true;
    print(is_timeline ? timeline.add(process) : event_lines(process));
  });
  if (is_timeline) print(Timeline::finish());
}

}  // namespace

void add_export_command(CLI::App& app) {
  const auto options = std::make_shared<ExportOptions>();
  CLI::App* command = app.add_subcommand(
      "export", "Print the events of traces, for jq, pandas, a timeline viewer or Prometheus");
  command->add_option("paths", options->selection.paths,
                      "Trace files, or folders of them (default: the latest job)");
  command
      ->add_option("--format", options->format,
                   "jsonl prints a line of JSON for each event (the default). perfetto prints a "
                   "timeline. prometheus prints counts for all jobs")
      ->transform(CLI::IsMember({"jsonl", "perfetto", "prometheus"}, CLI::ignore_case));
  command->add_option("-o,--output", options->output, "Write to this file instead of stdout");
  command->add_option("--job", options->selection.job,
                      "Export only the processes with this job id");
  add_since_option(*command, options->selection.since_unix_ns,
                   "Export only the processes that have run since then, such as 1d");
  command->add_flag("--redact", options->selection.redacts, kRedactHelp);
  command->footer("Example:\n  tfguard export --format perfetto -o timeline.json");
  command->callback([options] { export_events(*options); });
}

}  // namespace tfguard
