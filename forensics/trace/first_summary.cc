// Release 0.1.0 stored a summary's members in their order, without keys, and then eight bytes of a
// hash that only that build can check.

#include "forensics/trace/summary.h"

namespace tfguard {
namespace {

using enum Id;
using enum Severity;

constexpr std::array kIds = {
    kCpuUnsupported,  kDriverStub,       kDriverMismatch,  kDriverTooOld,   kPackageConflict,
    kLibraryDamaged,  kGlibcTooOld,      kLibstdcxxTooOld, kLibraryMissing, kLibraryOffPath,
    kLibraryMisnamed, kLibraryMixed,     kCxxAbiMismatch,  kDriverMissing,  kGpuHidden,
    kGpuBusy,         kCudaAfterFork,    kCpuFallback,     kGpuUnsupported, kGpuJit,
    kCudnnMismatch,   kCudnnWrongCuda,   kXlaToolsMissing, kGpuHardware,    kGpuFault,
    kGpuMemory,       kKnownDefect,      kLaunchFailed,    kCallFailed,     kWrongResult,
    kNonfiniteOutput, kReducedPrecision, kJobStalled,      kJobFailed,      kNotChecked};
constexpr std::array kSeverities = {kError, kWarning, kNote};

class FirstSummaryReader {
 public:
  explicit FirstSummaryReader(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... values) { (read(values), ...); }
  bool is_at_hash() const { return rest_.size() == sizeof(uint64_t) && !is_damaged_; }

 private:
  // A size, a bool and an enum each took two bytes.
  size_t small_number() {
    uint16_t number = 0;
    read(number);
    return number;
  }

  template <class T, size_t kCount>
  T one_of(const std::array<T, kCount>& values) {
    const size_t number = small_number();
    is_damaged_ |= number >= kCount;
    return values[number % kCount];
  }

  void read(std::integral auto& number) {
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&number), sizeof number));
  }
  void read(bool& flag) { flag = small_number() != 0; }
  void read(std::string& text) {
    const size_t bytes = small_number();
    text = rest_.substr(0, bytes);
    rest_.remove_prefix(text.size());
  }
  void read(Id& id) { id = one_of(kIds); }
  void read(Severity& severity) { severity = one_of(kSeverities); }
  template <class T>
  void read(std::optional<T>& value) {
    if (small_number() != 0) read(value.emplace());
  }
  template <class T>
  void read(std::vector<T>& list) {
    for (size_t count = small_number(); count != 0 && !rest_.empty(); --count)
      read(list.emplace_back());
  }
  template <class T>
  void read(std::map<std::string, T>& map) {
    std::vector<std::string> keys;
    read(keys);
    for (std::string& key : keys) read(map[std::move(key)]);
  }

  void read(Version& version) { read(version.parts); }
  void read(Aspect& a) { (*this)(a.identity, a.text); }
  void read(Device& d) {
    (*this)(d.name, d.compute_capability, d.uuid, d.pci, d.total_bytes, d.is_exclusive);
  }
  void read(Headline& h) {
    (*this)(h.id, h.severity, h.summary, h.subject, h.cause, h.line, h.card, h.blames_card);
  }

  std::string_view rest_;
  bool is_damaged_ = false;
};

}  // namespace

std::optional<ProcessSummary> decode_first_summary(std::string_view bytes) {
  ProcessSummary s;
  Process& p = s.process;
  FirstSummaryReader read(bytes);
  read(p.pid, p.parent_pid, p.host, p.job, p.run, p.rank, p.start_unix_ns, p.command,
       p.working_folder, p.environment, p.glibc, p.kernel_module, p.user_id, p.unwritable_jit_cache,
       p.user, p.home, p.ancestors, p.lacks_avx);
  read(s.end_unix_ns, s.framework, s.stack, s.used_cards, s.findings, s.outputs, s.checked_outputs,
       s.collectives, s.launches);
  return read.is_at_hash() ? std::optional(std::move(s)) : std::nullopt;
}

}  // namespace tfguard
