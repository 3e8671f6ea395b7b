#include "cli/report/metrics.h"

#include <fmt/format.h>

#include "base/durations.h"
#include "base/text.h"

namespace tfguard {
namespace {

using Series = std::map<std::string, uint64_t>;

constexpr size_t kMaxHosts = 1000;
constexpr size_t kMaxGpus = 1000;

// Each container has a host name of its own, so a label's values need a limit.
std::string bounded(const std::string& value, std::set<std::string>& known, size_t limit) {
  if (known.size() < limit) known.insert(value);
  return known.contains(value) ? value : "other";
}

std::string label(std::string_view name, const std::string& value) {
  std::string escaped;
  for (const char letter : printable(value))
    escaped += letter == '\\' || letter == '"' ? std::string{'\\', letter} : std::string{letter};
  return fmt::format("{}=\"{}\"", name, escaped);
}

std::string label_value_of(const Device& card) { return card.uuid.empty() ? card.pci : card.uuid; }

// Pruning lowers every count, so none is a counter.
std::string gauge(std::string_view name, std::string_view help, const Series& series) {
  std::string text = fmt::format("# HELP tfguard_{0} {1}\n# TYPE tfguard_{0} gauge\n", name, help);
  for (const auto& [labels, value] : series)
    text += fmt::format("tfguard_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  return text;
}

}  // namespace

void Metrics::add(const Sighting& sighting) {
  cards_.add(sighting, jobs_.add(sighting));
  const std::string host = label("host", bounded(sighting.process.host, hosts_, kMaxHosts));
  ++processes_[host];
  outputs_[host] += sighting.outputs;
  checked_outputs_[host] += sighting.checked_outputs;
  std::set<std::string> own;
  for (const Headline& finding : sighting.findings) {
    // Notes are common, and would use up the GPUs that can be named.
    const bool names_gpu = finding.card && finding.severity != Severity::kNote;
    own.insert(fmt::format(
        "finding=\"{}\",severity=\"{}\",{},{}", name_of(finding.id), name_of(finding.severity),
        host,
        label("gpu", names_gpu ? bounded(label_value_of(*finding.card), gpus_, kMaxGpus) : "")));
  }
  for (const std::string& labels : own) ++findings_[labels];
}

std::string Metrics::text(size_t unreadable) const {
  Series jobs;
  for (const std::string_view state : names(JobState{}))
    jobs[label("state", std::string(state))] = 0;
  for (const Job& job : jobs_.all()) ++jobs[label("state", std::string(name_of(job.state())))];
  Series suspects;
  for (const SuspectCard& suspect : cards_.suspects())
    suspects[fmt::format("{},{},{}", label("host", suspect.host),
                         label("gpu", label_value_of(suspect.card)),
                         label("pci", suspect.card.pci))] = suspect.faulty_jobs;
  return gauge("jobs", "Jobs in the traces, by state.", jobs) +
         gauge("processes", "Processes in the traces.", processes_) +
         gauge("findings", "Processes that have the finding.", findings_) +
         gauge("suspect_gpu_jobs",
               "Jobs with wrong results or hardware errors on a GPU that stands out.", suspects) +
         gauge("outputs", "Outputs of products and convolutions that were seen.", outputs_) +
         gauge("checked_outputs", "Outputs that were checked on the GPU.", checked_outputs_) +
         gauge("unreadable_paths", "Traces and folders that could not be read.",
               {{"", unreadable}}) +
         gauge("export_timestamp_seconds", "When these metrics were written.",
               {{"", unix_now_ns() / kNsPerSecond}});
}

}  // namespace tfguard
