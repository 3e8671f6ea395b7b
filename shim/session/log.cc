#include "shim/session/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/sink.h>
#include <syslog.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/text.h"
#include "forensics/launcher.h"
#include "shim/session/log_output.h"

namespace tfguard {
namespace {

constexpr std::string_view kTag = "[tfguard] ";

constexpr std::string_view kSyslog = "syslog";

int write_to(const std::string& path, spdlog::level::level_enum level, std::string_view text) {
  constexpr std::array kSeverities = {LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
  return path == kSyslog ? send_to_syslog(kSeverities.at(level), text) : append_to_file(path, text);
}

Urgency urgency_of(spdlog::level::level_enum level) {
  return level == spdlog::level::err ? Urgency::kMustBeSeen : Urgency::kOrdinary;
}

// Like `printable`, but in place. A byte from 0x80 to 0x9f is a control code, unless it continues
// another character. In UTF-8, those codes start with 0xc2.
void hide_control_codes(std::span<char> text) {
  unsigned char previous = 0;
  for (char& letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_high = code >= 0x80 && code < 0xa0;
    if (is_high && previous == 0xc2) *(&letter - 1) = '?';
    if (code < ' ' || code == 0x7f || (is_high && (previous < 0x80 || previous == 0xc2)))
      letter = '?';
    previous = letter;
  }
}

// spdlog's own sinks keep a descriptor or share stdio's lock with the job, and its patterns read
// the time zone.
class DescriptorlessSink final : public spdlog::sinks::sink {
 public:
  DescriptorlessSink(std::string path, uint32_t& lost_lines)
      : path_(std::move(path)), lost_lines_(lost_lines) {}

  void log(const spdlog::details::log_msg& message) override {
    const std::string_view text(message.payload.data(), message.payload.size());
    if (!path_.empty()) {
      const int error = write_to(path_, message.level, text);
      if (error == 0) return;
      write_to_stderr(fmt::format("{}cannot append to {}: {}. The log continues here, on stderr\n",
                                  kTag, printable(path_), errno_text(error)));
      path_.clear();
    }
    if (write_to_stderr(text, urgency_of(message.level)) != 0)
      lost_lines_ += std::count(text.begin(), text.end(), '\n');
  }

  void flush() override {}
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

 private:
  std::string path_;
  uint32_t& lost_lines_;
};

spdlog::level::level_enum spdlog_level(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::off, spdlog::level::err, spdlog::level::warn,
                                  spdlog::level::info, spdlog::level::debug};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

Log::Log(const Settings& settings, Variables environment)
    : path_(lower_case(trimmed(settings.log_file)) == kSyslog
                ? std::string(kSyslog)
                : typed_path(settings.log_file, environment)) {
  auto sink = std::make_shared<DescriptorlessSink>(path_, lost_lines_);
  logger_ = std::make_shared<spdlog::logger>("tfguard", std::move(sink));
  logger_->set_level(spdlog_level(settings.log_level));
  // All jobs of a node share its syslog.
  if (const std::string job = job_in(environment); path_ == kSyslog && !job.empty())
    origin_ = fmt::format("job {}: ", printable(job));
  if (const std::optional<int64_t> rank = rank_in(environment))
    origin_ += fmt::format("rank {}: ", *rank);
}

std::string Log::prepared(const Lines& lines) const {
  std::string text;
  for (const Line& line : lines) text.append(kTag).append(origin_).append(as_text({line}));
  return text;
}

void Log::write(LogLevel level, const Lines& lines) const {
  if (!lines.empty()) logger_->log(spdlog_level(level), spdlog::string_view_t(prepared(lines)));
}

void Log::write_last_words(LogLevel level, std::string_view line) const {
  std::array<char, 768> buffer;
  char* const end =
      fmt::format_to_n(buffer.data(), buffer.size() - 1, "{}{}{}", kTag, origin_, line).out;
  hide_control_codes({buffer.data(), end});
  *end = '\n';
  write_prepared(level, {buffer.data(), end + 1});
}

void Log::write_prepared(LogLevel level, std::string_view text) const {
  const spdlog::level::level_enum severity = spdlog_level(level);
  if (logger_->should_log(severity) && (path_.empty() || write_to(path_, severity, text) != 0))
    write_to_stderr(text, urgency_of(severity));
}

void Log::write_without_lock(const char* line) const noexcept {
  const int saved_errno = errno;
  if (logger_->should_log(spdlog::level::warn)) write_to_stderr(line);
  errno = saved_errno;
}

}  // namespace tfguard
