// Prints a section of docs/findings.md, which is built in, so that the two cannot disagree.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "forensics/cli/commands.h"
#include "loader/files.h"

namespace tfguard {
namespace {

constexpr std::string_view kManual =
#include "forensics/findings_manual.inc"
    ;

std::string explanation_of(const std::string& id) {
  std::string section;
  std::string known;
  bool is_wanted = false;
  for (const std::string& line : split(kManual, "\n")) {
    if (line.starts_with("## ")) {
      const std::vector<std::string> ids = split(line.substr(3), ", ");
      is_wanted = std::count(ids.begin(), ids.end(), id) != 0;
      known += (known.empty() ? "" : ", ") + line.substr(3);
    }
    if (is_wanted) section += line + "\n";
  }
  if (section.empty()) throw Refusal("this release has no finding " + id + "; it has " + known);
  return section;
}

}  // namespace

void add_explain_command(CLI::App& app) {
  const auto id = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("explain", "Say what a finding means");
  command->add_option("id", *id, "A finding's id, such as cudnn-mismatch (default: all)");
  command->callback([id] { print(id->empty() ? std::string(kManual) : explanation_of(*id)); });
}

}  // namespace tfguard
