#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/variables.h"
#include "forensics/present/lines.h"
#include "forensics/settings.h"

namespace spdlog {
class logger;
}

namespace tfguard {

constexpr const char* kInternalError = "[tfguard] missed an event through an internal error\n";

// Writes the log to stderr or to TFGUARD_LOG_FILE. The caller must hold a lock.
class Log {
 public:
  Log(const Settings& settings, Variables environment);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  // Uses a single write, so that the lines stay together when processes share the output.
  void write(LogLevel level, const Lines& lines) const;
  // Returns the lines as the log would have them.
  std::string prepared(const Lines& lines) const;

  // Writes a complete line to stderr. Use it when memory has run out or the lock is unavailable.
  void write_without_lock(const char* line) const noexcept;

  // Logs without a lock or an allocation, for a process that is about to die.
  void write_last_words(LogLevel level, std::string_view line) const;
  void write_prepared(LogLevel level, std::string_view text) const;

  // Returns how many lines could not be written since the previous call.
  uint32_t take_lost_lines() { return std::exchange(lost_lines_, 0); }

 private:
  uint32_t lost_lines_ = 0;
  std::shared_ptr<spdlog::logger> logger_;
  std::string path_;
  std::string origin_;  // The prefix of each line, where several processes share the log.
};

}  // namespace tfguard
