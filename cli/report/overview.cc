#include "cli/report/overview.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/hash.h"
#include "base/text.h"

namespace tfguard {
namespace {

constexpr size_t kMaxListed = 4;
constexpr size_t kMaxShown = 6;

std::string processes(size_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

template <class Map>
auto values_of(const Map& map) {
  std::vector<typename Map::mapped_type> values;
  values.reserve(map.size());
  for (const auto& entry : map) values.push_back(entry.second);
  return values;
}

}  // namespace

const ProcessReport* process_with_verdict(const Overview& overview, const ShownProcesses& shown) {
  if (overview.jobs().all().size() != 1) return nullptr;
  const size_t example = overview.jobs().all().front().example;
  const ProcessReport* chosen = nullptr;
  for (const auto& [index, process] : shown) {
    if (process.verdict && (!chosen || index == example)) chosen = &process;
  }
  return chosen;
}

void Overview::add(const Sighting& sighting) {
  const Process& process = sighting.process;
  const size_t index = members_.size();
  const size_t job = jobs_.add(sighting);
  cards_.add(sighting, job);
  Member& member = members_.emplace_back(Member{process.host,
                                                process.job_name(),
                                                process.rank,
                                                process.pid,
                                                job,
                                                stable_hash(sighting.framework),
                                                {}});
  for (const auto& [name, aspect] : sighting.stack) {
    const auto [number, is_new] =
        variant_numbers_.try_emplace({name, aspect.identity}, variants_.size());
    if (is_new) variants_.push_back({name, aspect.text});
    member.variants.push_back(number->second);
  }
  for (const Headline& finding : sighting.findings) {
    const Cause first{finding.id, finding.severity, finding.summary, finding.cause,
                      {},         causes_.size()};
    // Processes that failed in different ways must not look alike. A bad card spoils any layer.
    const std::string key = finding.id == Id::kJobFailed ? finding.summary
                            : finding.blames_card        ? "card"
                                                         : finding.subject;
    Members& members =
        causes_.try_emplace({finding.severity, finding.id, key}, first).first->second.members;
    if (members.empty() || members.back() != index) members.push_back(index);
  }
  with_errors_ += sighting.has_error() ? 1 : 0;
  if (sighting.state.empty()) return;
  stops_.try_emplace(sighting.state, Stop{sighting.state, sighting.is_inside_a_call, {}})
      .first->second.members.push_back(index);
}

bool Overview::has_error() const {
  return std::ranges::any_of(jobs_.all(), [](const Job& job) { return job.error || job.stall; });
}

bool Overview::is_settled(size_t process, Id id) const {
  return id == Id::kJobFailed && !jobs_.all()[members_[process].job_index].recorded.empty();
}

std::optional<Line> Overview::recorded_end() const {
  if (jobs_.all().size() != 1 || jobs_.all().front().recorded.empty()) return std::nullopt;
  const Job& job = jobs_.all().front();
  return tfguard::headline(job.has_trouble() ? Severity::kError : Severity::kNote, Id::kJobFailed,
                           "Slurm recorded the job's end as " + job.recorded);
}

std::string Overview::headline() const {
  std::set<std::string_view> hosts;
  std::set<std::string_view> jobs;
  for (const Member& member : members_) {
    hosts.insert(member.host);
    if (!member.job.empty()) jobs.insert(member.job);
  }
  size_t unfinished = 0;
  for (const auto& entry : stops_) unfinished += entry.second.members.size();
  const std::string of_jobs = jobs.empty()       ? ""
                              : jobs.size() == 1 ? fmt::format(" of job {}", *jobs.begin())
                                                 : " of " + counted(jobs.size(), "job");
  return fmt::format("{}{} on {}: {} with an error, {} unfinished", processes(size()), of_jobs,
                     counted(hosts.size(), "host"), with_errors_, unfinished);
}

std::string Overview::who(const Members& members) const {
  if (members.size() == size() && size() > 1) return "all " + processes(size());
  std::vector<std::string> names;
  if (members.size() <= kMaxListed) {
    const bool has_many_jobs =
        std::any_of(members_.begin(), members_.end(),
                    [&](const Member& other) { return other.job != members_.front().job; });
    for (const size_t index : members) {
      const Member& one = members_[index];
      names.push_back(
          fmt::format("{} {}{} on {}", one.rank ? "rank" : "process", one.rank.value_or(one.pid),
                      has_many_jobs && !one.job.empty() ? " of job " + one.job : "", one.host));
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }
  std::set<std::string_view> hosts;
  for (const size_t index : members) hosts.insert(members_[index].host);
  return fmt::format("{} on {}", processes(members.size()),
                     hosts.size() <= kMaxListed ? fmt::format("{}", fmt::join(hosts, ", "))
                                                : counted(hosts.size(), "host"));
}

std::vector<Overview::Cause> Overview::causes() const {
  std::vector<Cause> all = values_of(causes_);
  for (Cause& cause : all)
    std::erase_if(cause.members, [&](size_t process) { return is_settled(process, cause.id); });
  std::erase_if(all, [](const Cause& cause) { return cause.members.empty(); });
  std::sort(all.begin(), all.end(), [](const Cause& a, const Cause& b) {
    return std::tuple(a.severity, a.id, a.order) < std::tuple(b.severity, b.id, b.order);
  });
  return all;
}

void Overview::find_oddities(const Members& cohort, std::map<uint32_t, Oddity>& found) const {
  if (cohort.size() < 3) return;
  // A process that died early lacks some aspects. A missing aspect does not count as a difference.
  std::map<std::string_view, std::map<uint32_t, Members>> by_aspect;
  for (const size_t index : cohort) {
    for (const uint32_t variant : members_[index].variants)
      by_aspect[variants_[variant].aspect][variant].push_back(index);
  }
  for (const auto& entry : by_aspect) {
    const auto& groups = entry.second;
    const auto usual = std::max_element(
        groups.begin(), groups.end(),
        [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
    const size_t all =
        std::accumulate(groups.begin(), groups.end(), size_t{0},
                        [](size_t sum, const auto& group) { return sum + group.second.size(); });
    if (3 * usual->second.size() < 2 * all) continue;
    for (const auto& [variant, members] : groups) {
      if (variant == usual->first) continue;
      Oddity& oddity = found
                           .try_emplace(variant, Oddity{variants_[variant].aspect,
                                                        variants_[variant].text,
                                                        variants_[usual->first].text,
                                                        {}})
                           .first->second;
      oddity.members.insert(oddity.members.end(), members.begin(), members.end());
    }
  }
}

std::vector<Overview::Oddity> Overview::oddities() const {
  // Processes should be alike if they belong to the same job or run the same framework build.
  std::map<std::string, Members> cohorts;
  for (size_t index = 0; index < size(); ++index) {
    cohorts[std::to_string(members_[index].framework)].push_back(index);
    if (!members_[index].job.empty()) cohorts["job " + members_[index].job].push_back(index);
  }
  std::map<uint32_t, Oddity> found;
  for (const auto& cohort : cohorts) find_oddities(cohort.second, found);
  std::vector<Oddity> all = values_of(found);
  for (Oddity& oddity : all) {
    std::sort(oddity.members.begin(), oddity.members.end());
    oddity.members.erase(std::unique(oddity.members.begin(), oddity.members.end()),
                         oddity.members.end());
  }
  std::stable_sort(all.begin(), all.end(), [](const Oddity& a, const Oddity& b) {
    return a.members.size() < b.members.size();
  });
  return all;
}

std::vector<Overview::Stop> Overview::stops() const {
  std::vector<Stop> all = values_of(stops_);
  std::stable_partition(all.begin(), all.end(),
                        [](const Stop& stop) { return stop.is_inside_a_call; });
  return all;
}

Overview::Members Overview::worth_showing() const {
  Members shown;
  const auto show = [&](size_t index) {
    if (shown.size() < kMaxShown && std::count(shown.begin(), shown.end(), index) == 0)
      shown.push_back(index);
  };
  if (jobs_.all().size() == 1 && jobs_.all().front().has_trouble())
    show(jobs_.all().front().example);
  for (const Cause& cause : causes()) {
    if (cause.severity != Severity::kNote && !cause.cause) show(cause.members.front());
  }
  for (const Stop& stop : stops()) show(stop.members.front());
  for (const Oddity& oddity : oddities()) show(oddity.members.front());
  for (size_t index = 0; index < size() && (size() <= kMaxListed || shown.empty()); ++index)
    show(index);
  return shown;
}

std::string Overview::incompleteness() const {
  std::vector<std::string> parts;
  if (unread_folders != 0) parts.push_back(counted(unread_folders, "folder"));
  if (unread_traces != 0) parts.push_back(counted(unread_traces, "trace"));
  if (parts.empty()) return "";
  return fmt::format("This report is incomplete: {} could not be read", fmt::join(parts, " and "));
}

}  // namespace tfguard
