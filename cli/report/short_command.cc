#include "cli/report/short_command.h"

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

using Command = std::span<const std::string>;

Command without_python(Command words) {
  if (words.size() < 2 || !file_name(words.front()).starts_with("python")) return words;
  words = words.subspan(1);
  while (words.size() > 1 && words.front().starts_with('-') &&
         !matches_any("-c -m -*c -*m", words.front()))
    words = words.subspan(words.size() > 2 && matches_any("-W -X", words.front()) ? 2 : 1);
  return words;
}

Command without_launcher(Command words) {
  const std::string_view program = file_name(words[words.size() > 1 && words[0] == "-m" ? 1 : 0]);
  const auto script =
      std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(".py"); });
  const bool is_launcher =
      matches_any("torchrun torch.distributed.* accelerate deepspeed", program);
  return is_launcher && script != words.end() ? Command(script, words.end()) : words;
}

}  // namespace

std::string command_in_short(const std::vector<std::string>& command) {
  constexpr size_t kMaxBytes = 120;
  if (command.empty()) return "";
  const Command words = without_launcher(without_python(command));
  const std::string_view name = file_name(words.front());
  std::string text(name.empty() || words.front().starts_with('-') ? std::string_view(words.front())
                                                                  : name);
  for (size_t i = 1; i < words.size() && text.size() < kMaxBytes; ++i) text += " " + words[i];
  return text.substr(0, kMaxBytes);
}

}  // namespace tfguard
