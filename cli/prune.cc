#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>

#include "base/durations.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/traces.h"
#include "forensics/trace/pruning.h"

namespace tfguard {
namespace {

struct PruneOptions {
  std::string folder;
  Retention retention;
  bool has_rule = false;
  bool is_dry_run = false;
};

bool is_stale(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && std::difftime(time(nullptr), status.st_mtime) > kDay;
}

// A killed process can leave half a trace under its temporary name.
void remove_leftovers(const std::vector<std::string>& folders) {
  const std::string suffix = std::string(kTraceSuffix).append(kTemporarySuffix);
  for (const std::string& folder : folders) {
    for (const std::string& name : list_folder(folder)) {
      const std::string path = std::string(folder).append("/").append(name);
      if (name.ends_with(suffix) && is_stale(path) && starts_like_a_trace(path))
        unlink(path.c_str());
    }
  }
}

// A faulty card stands out only beside the healthy jobs of other cards, which are deleted first.
// So their number is kept in the traces of its faults. Returns whether any trace has changed.
bool keep_evidence_on_cards(const std::vector<std::string>& paths) {
  Jobs jobs;
  Cards cards;
  std::vector<std::pair<std::string, Sighting>> faults;
  for (const std::string& path : paths) {
    std::optional<Sighting> sighting = sighting_at(path);
    if (!sighting) continue;
    cards.add(*sighting, jobs.add(*sighting));
    if (sighting->has_ended() && std::ranges::any_of(sighting->findings, &Headline::blames_card))
      faults.emplace_back(path, std::move(*sighting));
  }
  bool has_changed = false;
  for (const auto& [path, sighting] : faults) {
    const CleanPeers peers = cards.clean_peers_for(sighting);
    if (peers.cards <= sighting.clean_peers.cards && peers.jobs <= sighting.clean_peers.jobs)
      continue;
    add_to_trace(path, peers);
    has_changed = true;
  }
  return has_changed;
}

// Users can write to a shared folder, and a link of theirs must not lead root to other folders.
std::vector<std::string> traces_inside(const std::string& top, FoundTraces& found) {
  const std::string real_top = real_path(top);
  std::erase_if(found.folders, [&](const std::string& folder) {
    return folder != top && real_path(folder) != real_top + "/" + std::string(file_name(folder));
  });
  const std::set<std::string> folders(found.folders.begin(), found.folders.end());
  std::vector<std::string> paths = std::move(found.paths);
  std::erase_if(paths, [&](const std::string& path) {
    struct stat status {};
    return !path.ends_with(kTraceSuffix) || !folders.contains(folder_of(path)) ||
           lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode);
  });
  return paths;
}

int prune(const PruneOptions& options) {
  if (!options.has_rule)
    throw Refusal(
        "prune needs --older-than, --keep or both, as in: tfguard prune DIR --older-than 30d");
  if (!is_folder(options.folder)) throw Refusal(options.folder + " is not a folder");
  const std::string top = real_path(options.folder);
  FoundTraces found = find_traces({top}, false);
  const std::vector<std::string> paths = traces_inside(top, found);
  PruningPlan plan = plan_pruning(paths, options.retention);
  if (!options.is_dry_run && !plan.doomed.empty() && keep_evidence_on_cards(paths))
    plan = plan_pruning(paths, options.retention);
  size_t deleted = 0;
  size_t with_errors = 0;
  uint64_t freed = 0;
  uint64_t kept = plan.kept_bytes;
  for (const DoomedTrace& trace : plan.doomed) {
    if (options.is_dry_run) {
      print(printable(trace.path) + "\n");
    } else if (unlink(trace.path.c_str()) != 0 && errno != ENOENT) {
      complain(fmt::format("cannot delete {}: {}", trace.path, errno_text(errno)));
      kept += trace.bytes;
      continue;
    }
    ++deleted;
    with_errors += trace.has_errors ? 1 : 0;
    freed += trace.bytes;
  }
  if (!options.is_dry_run) remove_leftovers(found.folders);

  print(fmt::format("{} {} ({}), {} of them with errors. {} {}.\n",
                    options.is_dry_run ? "Would delete" : "Deleted", counted(deleted, "trace"),
                    in_binary_units(freed), with_errors, in_binary_units(kept),
                    options.is_dry_run ? "would remain" : "remain"));
  if (plan.running != 0)
    print(fmt::format("Kept {} of jobs that may still be running.\n",
                      counted(plan.running, "trace")));
  if (plan.other_files != 0)
    print(fmt::format("Kept {} that cannot be read as a trace.\n",
                      counted(plan.other_files, "file")));
  if (plan.closed_to_us != 0)
    complain(
        fmt::format("kept {} that this user may not read", counted(plan.closed_to_us, "trace")));
  return deleted == plan.doomed.size() && plan.closed_to_us == 0 && found.unread_folders == 0 ? 0
                                                                                              : 1;
}

}  // namespace

void add_prune_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<PruneOptions>();
  CLI::App* command =
      app.add_subcommand("prune", "Delete old traces from a shared folder, those with errors last");
  command
      ->add_option("folder", options->folder, "The folder, whose direct subfolders are pruned too")
      ->required();
  command->add_option_function<std::string>(
      "--older-than",
      [options](const std::string& typed) {
        options->retention.oldest_unix_ns = moment_for("--older-than", typed);
        // A mistyped year would delete every trace.
        if (options->retention.oldest_unix_ns > unix_now_ns())
          throw Refusal(fmt::format("--older-than {} is in the future", typed));
        options->has_rule = true;
      },
      "Delete every finished trace that is older, such as 30d, even if it has errors");
  command->add_option_function<std::string>(
      "--keep",
      [options](const std::string& typed) {
        options->retention.max_bytes = size_for("--keep", typed);
        options->has_rule = true;
      },
      "Delete traces until the rest fit in this size, such as 2G");
  command->add_flag("--dry-run", options->is_dry_run,
                    "Print what would be deleted, and delete nothing");
  command->footer(
      "The exit status is 1 if a trace could not be read or deleted.\nExample:\n  tfguard prune "
      "/shared/traces --older-than 90d --keep 2G");
  command->callback([options, &status] { status = prune(*options); });
}

}  // namespace tfguard
