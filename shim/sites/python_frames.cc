#include "shim/sites/python_frames.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>

#include "forensics/trace/secrets.h"
#include "loader/frameworks/own_code.h"
#include "shim/session/bounded_wait.h"
#include "shim/session/this_process.h"
#include "shim/sites/key_index.h"

namespace tfguard {
namespace {

constexpr size_t kMaxDepth = 256;

enum class State { kNotLearnt, kReady, kNotUnderstood };
enum class Readers { kMainThread, kAll, kNone };

constinit FrameLayout layout;
constinit uint32_t imports = 0;  // Ever fewer of them check the layout, which takes system calls.
constinit std::atomic<State> state = State::kNotLearnt;
constinit std::atomic<Readers> allowed = Readers::kMainThread;
constinit std::atomic<uint32_t> leases = 0;

// Python soon gives the address of freed code to new code. This counts the frees at each address,
// and addresses share the counters.
constinit std::array<std::atomic<uint32_t>, 2048> frees{};
void (*free_code)(PyObject*) = nullptr;

std::atomic<uint32_t>& frees_at(const PyObject* code) {
  return frees[reinterpret_cast<uintptr_t>(code) / 64 % frees.size()];
}

// A type's destructor follows its header, its name and two sizes.
void count_frees_of(const PyObject* code_type) {
  constexpr size_t kDestructor = 6 * sizeof(void*);
  auto* const slot =
      reinterpret_cast<decltype(free_code)*>(reinterpret_cast<uintptr_t>(code_type) + kDestructor);
  free_code = *slot;
  *slot = [](PyObject* code) {
    ++frees_at(code);
    free_code(code);
  };
}

// It is the main thread that ends Python.
[[gnu::noinline]] bool may_read_unguarded() {
  static constinit thread_local std::optional<bool> is_main_thread;
  if (!is_main_thread) is_main_thread = this_thread() == getpid();
  return allowed == Readers::kMainThread && *is_main_thread && python()->Py_IsInitialized() != 0;
}

// A thread with a lease may be waiting for the GIL.
void restrict_readers(Readers readers) {
  constexpr int kLongestWaitMs = 2000;
  allowed = readers;
  if (leases == 0) return;
  void* const thread_state = python()->PyEval_SaveThread();
  wait_at_most(kLongestWaitMs, [] { return leases == 0; });
  python()->PyEval_RestoreThread(thread_state);
}

// Calls `visit(frame)` from the innermost frame on, until it returns false.
template <class Visit>
[[gnu::always_inline]] inline void walk(Visit visit) {
  if (state.load(std::memory_order_acquire) != State::kReady) return;
  const char* const thread_state = python()->PyGILState_GetThisThreadState();
  if (!thread_state) return;
  const FrameLease lease;
  if (!lease) return;
  const FrameLayout known = layout;
  const char* frame = known.top_frame_in(thread_state);
  for (size_t depth = 0; frame && depth < kMaxDepth && visit(known.read(frame)); ++depth)
    frame = field_at<const char*>(frame, known.previous);
}

// Returns 0 for the frames that Python adds for its own use.
uint32_t line_of(const RawFrame& frame) {
  if (!layout.is_code(frame.code)) return 0;
  const long offset = layout.byte_offset(frame);
  return offset < 0 ? 0
                    : std::max(python()->PyCode_Addr2Line(frame.code, static_cast<int>(offset)), 0);
}

PyObject* file_of(const RawFrame& frame) { return field_at<PyObject*>(frame.code, layout.file); }
PyObject* function_of(const RawFrame& frame) {
  return field_at<PyObject*>(frame.code, layout.function);
}

}  // namespace

void calibrate_frames() {
  if (state == State::kNotLearnt) {
    // A failure can come from an unusual stack, so the next import tries again.
    if (learn_layout(layout) != Match::kYes) return;
    count_frees_of(layout.code_type);
    // A forked child inherits the count, but not the threads.
    pthread_atfork(nullptr, nullptr, [] { leases = 0; });
    state = State::kReady;
  } else if (state == State::kReady && std::has_single_bit(++imports) &&
             check_layout(layout) == Match::kNo) {
    state = State::kNotUnderstood;
  }
}

void note_exit_callback_registered() { allowed = Readers::kAll; }

void note_exit_callback_lost() {
  if (allowed == Readers::kAll) restrict_readers(Readers::kMainThread);
}

void note_python_ending() { restrict_readers(Readers::kNone); }

bool is_python_ending() { return allowed == Readers::kNone; }

FrameLease::FrameLease()
    : is_granted_((++leases, allowed == Readers::kAll || may_read_unguarded())) {
  if (!is_granted_) --leases;
}

FrameLease::~FrameLease() {
  if (is_granted_) --leases;
}

const char* why_no_frames() {
  if (!python()) return "the job is not a Python program";
  if (allowed == Readers::kNone) return "Python was shutting down";
  if (state != State::kReady) return "tfguard cannot read the frames of this build of Python";
  return FrameLease() ? nullptr : "without atexit, only the main thread's frames are safe to read";
}

uint64_t frames_key() {
  uint64_t key = 0;
  walk([&](const RawFrame& frame) {
    // The processor overlaps this with the next load, since only the addition waits for `key`.
    const uint64_t life = frees_at(frame.code).load(std::memory_order_relaxed);
    key = (key << 7 | key >> 57) +
          mixed(reinterpret_cast<uintptr_t>(frame.code), frame.instruction + (life << 32));
    return true;
  });
  return key;
}

uint64_t line_key() {
  uint64_t key = 0;
  walk([&](const RawFrame& frame) {
    key = mixed(reinterpret_cast<uintptr_t>(frame.code), line_of(frame));
    return false;
  });
  return key;
}

std::optional<SourceLine> own_source_line(std::span<char> buffer) {
  constexpr size_t kFunctionBytes = 64;
  std::optional<SourceLine> found;
  walk([&](const RawFrame& frame) {
    const uint32_t line = line_of(frame);
    if (line == 0) return true;
    const std::string_view file = utf8_end_of(file_of(frame), buffer.subspan(kFunctionBytes));
    if (code_owner_of(file) >= CodeOwner::kUnnamed)
      found = {file, utf8_end_of(function_of(frame), buffer.first(kFunctionBytes)), line};
    return !found;
  });
  return found;
}

std::vector<LiveFrame> live_frames() {
  std::vector<LiveFrame> frames;
  walk([&](const RawFrame& frame) {
    if (const uint32_t line = line_of(frame))
      frames.push_back(
          {{without_secrets(utf8_of(file_of(frame))), line, utf8_of(function_of(frame))},
           file_of(frame)});
    return true;
  });
  return frames;
}

std::vector<Frame> plain(std::vector<LiveFrame> frames) {
  std::vector<Frame> result;
  result.reserve(frames.size());
  for (LiveFrame& live : frames) result.push_back(std::move(live.frame));
  return result;
}

}  // namespace tfguard
