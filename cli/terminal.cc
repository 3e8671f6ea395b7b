#include "cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "base/version.h"

namespace tfguard {
namespace {

constexpr size_t kLabelColumns = 8;
constexpr size_t kFewestColumns = 40;
constexpr std::chrono::milliseconds kRedrawAfter(100);

bool is_capable_terminal(int descriptor) {
  return isatty(descriptor) != 0 && variable("TERM") != "dumb";
}

// Returns the width to wrap at, or 0 for no limit.
size_t columns_for(int descriptor) {
  size_t columns = Version::parse(variable("COLUMNS")).major_part();
  if (winsize size{}; columns == 0 && ioctl(descriptor, TIOCGWINSZ, &size) == 0)
    columns = size.ws_col == 0 ? 80 : size.ws_col;
  return columns == 0 ? 0 : std::max(columns, kFewestColumns);
}

// Most characters of three bytes or more are Chinese, Japanese or Korean, and so twice as wide.
size_t width_of(std::string_view text) {
  size_t width = 0;
  for (const unsigned char byte : text)
    width += byte >= 0xe3 ? 2 : byte >= 0xc0 || byte < 0x80 ? 1 : 0;
  return width;
}

// Further rows start below the text, or a little further in if there is no label.
std::string wrapped(const std::string& text, size_t start, size_t columns) {
  if (columns == 0 || start + width_of(text) <= columns) return text;
  const size_t hanging = start < kLabelColumns ? start + 4 : start;
  std::string rows;
  size_t used = start;
  bool is_first = true;
  for (const std::string& word : split(text, " ")) {
    const bool breaks = !is_first && !word.empty() && used + 1 + width_of(word) > columns;
    if (breaks) rows.erase(rows.find_last_not_of(' ') + 1).append("\n").append(hanging, ' ');
    used = (breaks ? hanging : used + (is_first ? 0 : 1)) + width_of(word);
    rows.append(breaks || is_first ? "" : " ").append(word);
    is_first = false;
  }
  return rows;
}

// In a finding's headline, only the severity and the id have a colour.
std::string coloured(const std::string& text, Line::Style style) {
  // Indexed by Line::Style.
  constexpr std::array kColours = {"1;31", "1;33", "1;36", "", "1", "32"};
  if (style == Line::Style::kPlain) return text;
  const size_t end =
      std::min(style < Line::Style::kPlain ? text.find(':') : text.size(), text.size());
  return fmt::format("\033[{}m{}\033[0m{}", kColours.at(static_cast<size_t>(style)),
                     text.substr(0, end), text.substr(end));
}

}  // namespace

std::string styled_for(int descriptor, const Lines& lines) {
  const size_t columns = columns_for(descriptor);
  const bool has_colour = is_capable_terminal(descriptor) && variable("NO_COLOR").empty();
  std::string all;
  for (const auto& [lead, words, style] : lines) {
    const std::string text =
        wrapped(printable(words), lead.size(), style == Line::Style::kCommand ? 0 : columns);
    all += lead + (has_colour ? coloured(text, style) : text) + "\n";
  }
  return all;
}

Progress::Progress(size_t total, std::string_view things)
    : total_(total),
      things_(things),
      is_wanted_(is_capable_terminal(STDERR_FILENO)),
      next_(std::chrono::steady_clock::now() + kRedrawAfter) {}

void Progress::advance() {
  constexpr size_t kWidth = 30;
  ++done_;
  const auto now = std::chrono::steady_clock::now();
  if (!is_wanted_ || now < next_) return;
  next_ = now + kRedrawAfter;
  is_shown_ = true;
  std::fputs(fmt::format("\r[{:<{}}] {} of {} {}", std::string(kWidth * done_ / total_, '#'),
                         kWidth, done_, total_, things_)
                 .c_str(),
             stderr);
}

void Progress::clear() {
  if (std::exchange(is_shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace tfguard
