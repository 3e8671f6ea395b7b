#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <zlib.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <regex>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/report/table.h"
#include "cli/trace_files.h"
#include "forensics/knowledge/finding_ids.h"
#include "forensics/knowledge/status.h"
#include "forensics/knowledge/symptoms.h"

namespace tfguard {
namespace {

// The build copies docs/reference/findings.md into this string.
constexpr std::string_view kManual =
#include "cli/findings_manual.inc"
    ;

// Turns the little Markdown that the manual uses into plain lines, one for each paragraph or item.
Lines plain_lines(std::string_view markdown) {
  static const std::regex kLink(R"(\[([^\]]+)\]\([^)]+\))");
  std::string text = std::regex_replace(std::string(markdown), kLink, "$1");
  std::erase(text, '`');
  Lines lines;
  Row columns;
  for (const std::string& line : split(trimmed(text), "\n")) {
    if (line.starts_with('#')) {
      lines.push_back(heading(line.substr(line.find(' ') + 1)));
    } else if (line.starts_with("- ")) {
      lines.emplace_back(line.substr(2), Line::Style::kPlain, "  - ");
    } else if (line.starts_with("| ")) {
      const Row cells = split(line.substr(1, line.size() - 2), "|");
      for (size_t i = 0; i < columns.size(); ++i)
        lines.emplace_back(trimmed(columns[i]) + ": " + trimmed(cells.at(i)), Line::Style::kPlain,
                           i == 0 ? "  - " : "    ");
      if (columns.empty()) columns = cells;
    } else if (line.starts_with('|')) {
      continue;  // The rule below a table's heading.
    } else if (line.empty() || lines.back().text.empty()) {
      lines.emplace_back(line);
      columns.clear();
    } else {
      lines.back().text += " " + trimmed(line);
    }
  }
  return lines;
}

Lines section_on(std::string_view id) {
  const std::string_view rest = kManual.substr(kManual.find(fmt::format("## {}\n", id)));
  return plain_lines(rest.substr(0, rest.find("\n## ")));
}

std::string first_sentence_on(std::string_view id) {
  const std::string text = section_on(id).at(2).text + " ";
  const size_t end = text.find(". ");
  return end == std::string::npos ? trimmed(text) : text.substr(0, end + 1);
}

Line cure_line(const Cause& cause) {
  if (cause.cure == Cause::Cure::kInstall)
    return {std::string(cause.line), Line::Style::kPlain, "    needs: "};
  return {fmt::format("{}{}", cause.cure == Cause::Cure::kVariable ? "export " : "", cause.line),
          Line::Style::kCommand,
          cause.cure == Cause::Cure::kExperiment ? "    next: " : "    fix: "};
}

Lines explanation_of(const std::vector<KnownMessage>& messages) {
  Lines lines;
  std::vector<std::string> explained;
  for (const KnownMessage& message : messages) {
    append(lines, {heading(message.text), detail_line({"meaning", message.meaning})});
    for (const std::string& key : message.causes) {
      const char* const label = message.causes.size() == 1 ? "  cause: " : "  possible cause: ";
      if (const Cause* cause = cause_named(key)) {
        lines.emplace_back(trimmed(fmt::format("{}. {}", cause->statement, cause->note)),
                           Line::Style::kPlain, label);
        if (!cause->line.empty()) lines.push_back(cure_line(*cause));
        continue;
      }
      const bool is_new = std::ranges::count(explained, key) == 0;
      lines.emplace_back(fmt::format("{}. {}", key, is_new ? first_sentence_on(key) : "See above."),
                         Line::Style::kPlain, label);
      if (is_new) explained.push_back(key);
    }
    lines.emplace_back();
  }
  if (!messages.front().causes.empty())
    lines.emplace_back("To find the cause and get a plan, run: tfguard run python train.py");
  if (!explained.empty())
    lines.emplace_back("To read more about a cause, run: tfguard explain " + explained.front());
  return lines;
}

// A job's log can have gigabytes, but what goes wrong shows at its start or its end. It may be
// compressed.
std::string read_log(const std::string& path) {
  constexpr size_t kBytesAtEachEnd = size_t{4} << 20;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(STDIN_FILENO, "rb") : gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw Refusal("cannot read " + path + ": " + errno_text(errno));
  std::string text;
  std::string piece(kBytesAtEachEnd, '\0');
  bool is_cut = false;
  for (int size = 0; (size = gzread(file.get(), piece.data(), kBytesAtEachEnd)) != 0;) {
    if (size < 0) throw Refusal("cannot read " + path + ": it is a folder, or it is damaged");
    text.append(piece, 0, size);
    if (text.size() <= 2 * kBytesAtEachEnd) continue;
    text.erase(kBytesAtEachEnd, text.size() - 2 * kBytesAtEachEnd);
    is_cut = true;
  }
  if (is_cut) complain("the log is long, so only its first and its last 4 MiB are explained");
  return text;
}

// Returns the last error or warning that tfguard has logged, which is its verdict if the job ended.
Lines last_verdict_in(const std::string& log) {
  static const std::regex kLine(
      R"(\[tfguard\] (?:rank \d+: )?(?:((?:error|warning) [a-z-]+: )|(  ))?)");
  Lines lines;
  bool is_inside = false;
  for (const std::string& line : split(log, "\r\n")) {
    std::smatch match;
    if (!has_any(line, {"[tfguard] "}) || !std::regex_search(line, match, kLine)) continue;
    if (match[1].matched) lines = {heading("tfguard watched this job, and said:")};
    is_inside = match[1].matched || (is_inside && match[2].matched);
    if (is_inside)
      lines.emplace_back(match.str(1) + match.str(2) + match.suffix().str(), Line::Style::kCommand);
  }
  return lines;
}

bool names_a_file(const std::string& word) {
  return is_present(word) ||
         (!has_any(word, {" ", ":"}) &&
          (has_any(word, {"/"}) || matches_any("*.log *.out *.err *.txt", word)));
}

[[noreturn]] void refuse_text(const std::string& text) {
  constexpr auto kIds = names(Id{});
  if (text.find_first_of(" \t\n") != std::string::npos || text.empty())
    throw Refusal(
        "tfguard knows no message in this text. To find the cause, run the job with: tfguard run "
        "python train.py");
  std::vector<std::string> choices(kIds.begin(), kIds.end());
  for (const NamedStatus& status : all_statuses()) choices.push_back(status.name);
  throw Refusal(
      fmt::format("there is no finding '{}', and no status of that name.{} The findings are {}",
                  text, did_you_mean(text, choices), fmt::join(kIds, ", ")));
}

void explain(const std::string& typed) {
  constexpr auto kIds = names(Id{});
  const auto* const id = std::ranges::find(kIds, letters_and_digits(typed), letters_and_digits);
  if (id != kIds.end()) return show(section_on(*id));
  const bool is_log = typed == "-" || names_a_file(typed);
  if (is_log && !is_pipe(typed) && is_trace(typed))
    throw Refusal(typed + " is a trace. To read it, run: tfguard report " + shell_quoted(typed));
  const std::string text = is_log ? read_log(typed) : typed;
  if (is_log && text.empty()) throw Refusal(typed + " is empty");
  const std::vector<KnownMessage> messages = known_messages_in(text);
  // It knows more than any message, unless it only says that the job failed.
  if (const Lines verdict = last_verdict_in(text);
      !verdict.empty() && (messages.empty() || !verdict[1].text.starts_with("error job-failed")))
    return show(verdict);
  if (messages.empty() && is_log && text.find('\0') != std::string::npos)
    throw Refusal("tfguard knows no message in " + typed +
                  ". If it is an archive, unpack it first");
  if (messages.empty()) refuse_text(is_log ? "" : trimmed(text));
  show(explanation_of(messages));
}

}  // namespace

void add_explain_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("explain", "Explain a finding, a status name, an error message or a log");
  // A pasted message can have words that look like options.
  command->prefix_command();
  command->footer(
      "Give the text or a log file after the command, or - to read standard input. Without a text, "
      "all findings are explained.\nExamples:\n"
      "  tfguard explain cudnn-mismatch\n"
      "  tfguard explain CUBLAS_STATUS_EXECUTION_FAILED\n"
      "  tfguard explain slurm-8812.out");
  command->callback([command] {
    const std::string text = fmt::format("{}", fmt::join(command->remaining(), " "));
    text.empty() ? show(plain_lines(kManual)) : explain(text);
  });
}

}  // namespace tfguard
