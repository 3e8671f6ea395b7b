// Tells whether the process of a trace is still running.
#pragma once

#include <atomic>
#include <string>

#include "forensics/trace/reader.h"

namespace tfguard {

enum class Presence { kRunning, kGone, kUnknown };

ProcessIdentity identity_of_this_process();

// Returns whether a pid means the same to that process as to this one.
bool has_our_pids(const Process& process);

// Both are for a trace that does not say how its process ended. Only its own node can know.
Presence presence_of(const Trace& trace);
Presence presence_of(const std::string& path, const TraceHead& head);

// Keeps a file attached to this process, but not to its children, without a descriptor. It shows in
// the process's maps, and nothing can fault on it.
class HeldFile {
 public:
  enum class Lock { kNo, kYes };

  void hold(const std::string& path, Lock lock);
  // It is safe in a signal handler.
  void release();
  // Returns 0 unless other processes can see the lock.
  uint64_t locked_inode() const { return locked_inode_; }

 private:
  std::atomic<void*> page_ = nullptr;
  uint64_t locked_inode_ = 0;
};

}  // namespace tfguard
