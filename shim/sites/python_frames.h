// Reads this thread's Python frames without the GIL. They cannot change while the thread is in a
// call to C.
#pragma once

#include <optional>
#include <vector>

#include "forensics/facts/call_site.h"
#include "shim/sites/frame_layout.h"

namespace tfguard {

// Learns the layout of frames, or checks the one that was learnt. It needs the GIL.
void calibrate_frames();

// When Python ends, it frees the frames of other threads, and ends those that wait for the GIL. So
// these threads may read frames only while tfguard is sure to be told first. They need the GIL.
void note_exit_callback_registered();
void note_exit_callback_lost();
void note_python_ending();
bool is_python_ending();

// While it is granted, Python's end waits for this thread, within a limit.
class FrameLease {
 public:
  FrameLease();
  FrameLease(const FrameLease&) = delete;
  FrameLease& operator=(const FrameLease&) = delete;
  ~FrameLease();

  explicit operator bool() const { return is_granted_; }

 private:
  bool is_granted_;
};

// Returns why frames cannot be read, or null if they can.
const char* why_no_frames();

// Returns a key for the thread's whole stack, or 0 if it has no frames. Code that takes the address
// of freed code gives another key. This and the next function take no lock and allocate nothing.
uint64_t frames_key();
// The same for the line of the innermost frame alone.
uint64_t line_key();

struct SourceLine {
  std::string_view file;
  std::string_view function;
  uint32_t line = 0;
};
// Returns the innermost line of the user's own code. Its text may be in `buffer`.
std::optional<SourceLine> own_source_line(std::span<char> buffer);

struct LiveFrame {
  Frame frame;
  PyObject* file;  // Valid until the thread's current call returns.
};
// Returns the frames, innermost first.
std::vector<LiveFrame> live_frames();
std::vector<Frame> plain(std::vector<LiveFrame> frames);

}  // namespace tfguard
