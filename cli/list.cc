#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/accounting.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/report/job_table.h"
#include "cli/report/json.h"
#include "cli/stall_watch.h"
#include "cli/traces.h"

namespace tfguard {
namespace {

struct ListOptions {
  Selection selection{.paths = {}, .job = {}, .wants_every_job = true};
  std::optional<int64_t> since_unix_ns;
  bool only_failed = false;
  bool json = false;
};

// The newest job comes last, next to the prompt.
std::vector<const Job*> chosen_jobs(const Jobs& jobs, const ListOptions& options) {
  std::vector<const Job*> chosen;
  for (const Job& job : jobs.all()) {
    if ((job.is_running || job.end_unix_ns >= options.since_unix_ns.value_or(INT64_MIN)) &&
        job.is_chosen && (!options.only_failed || job.has_trouble()))
      chosen.push_back(&job);
  }
  std::ranges::stable_sort(chosen, {}, &Job::start_unix_ns);
  return chosen;
}

// Prints in large pieces, since each print is a system call.
void print_each(const std::vector<const Job*>& jobs,
                const std::function<std::string(const Job&)>& text_of) {
  constexpr size_t kPieceBytes = 1 << 16;
  std::string piece;
  for (const Job* job : jobs) {
    piece += text_of(*job);
    if (piece.size() > kPieceBytes) print(std::exchange(piece, ""));
  }
  print(piece);
}

void print_json(const std::vector<const Job*>& jobs, const Cards& cards, const Overview& unread) {
  print(fmt::format(R"({{"schema": {}, "jobs": [)", kSchema));
  print_each(jobs, [&](const Job& job) {
    return (&job == jobs.front() ? "\n" : ",\n") + dumped(job_json(job));
  });
  print(fmt::format(R"(], "suspect_gpus": {}, "unread_folders": {}, "unread_traces": {}}})"
                    "\n",
                    dumped(suspects_json(cards)), unread.unread_folders, unread.unread_traces));
}

void print_table(const std::vector<const Job*>& jobs) {
  const JobTable table(jobs, kJobTableWidth);
  print(table.heading() + "\n");
  print_each(jobs, [&](const Job& job) { return table.line(job) + "\n"; });
}

void list(const ListOptions& options) {
  TraceSet traces(options.selection);
  Jobs jobs;
  Cards cards;
  traces.skim([&](const Sighting& sighting) {
    const size_t job = jobs.add(sighting);
    if (sighting.has_run_since(options.since_unix_ns.value_or(INT64_MIN))) cards.add(sighting, job);
  });
  settle_with_slurm(jobs);
  const std::vector<const Job*> chosen = chosen_jobs(jobs, options);
  if (options.json) return print_json(chosen, cards, traces.overview());

  print_table(chosen);
  Lines remarks;
  for (const Job* job : chosen) {
    if (job->state() != JobState::kStalled) continue;
    remarks.push_back(fmt::format("Job {} is stalled:", job->name()));
    append(remarks, stall_lines(*job, traces.read_again({job->stall->process})));
  }
  for (const SuspectCard& suspect : cards.suspects())
    remarks.push_back("A GPU stands out: " + suspect.sentence());
  if (const std::string warning = traces.overview().incompleteness(); !warning.empty())
    remarks.push_back(warning);
  if (remarks.empty()) return;
  remarks.emplace(remarks.begin());
  show(remarks);
}

}  // namespace

void add_list_command(CLI::App& app) {
  const auto options = std::make_shared<ListOptions>();
  CLI::App* command =
      app.add_subcommand("list", "Print a row for each job, with its state and its first cause");
  command->add_option("paths", options->selection.paths,
                      "Folders of traces (default: the folder that jobs write to)");
  add_since_option(*command, options->since_unix_ns,
                   "Only jobs that have run since then, such as 2h, 7d or 2026-03-01");
  command->add_option("--user", options->selection.user,
                      "Only the jobs of this user, by name or number");
  command->add_option("--job", options->selection.job,
                      "Only the job with this id, or the tasks of this array");
  command->add_option("--host", options->selection.host,
                      "Only the jobs that had a process on this host");
  command->add_flag("--failed", options->only_failed,
                    "Only jobs that have an error, have died, or are stalled");
  command->add_option_function<std::string>(
      "--stall",
      [options](const std::string& typed) {
        options->selection.stall_limit = duration_for("--stall", typed);
      },
      "Call a job stalled once it has waited for CUDA this long (default: 10m)");
  command->add_flag("--json", options->json, kJsonHelp);
  command->add_flag("--redact", options->selection.redacts, kRedactHelp);
  command->footer("Example:\n  tfguard list /shared/traces --since 1d --failed");
  command->callback([options] { list(*options); });
}

}  // namespace tfguard
