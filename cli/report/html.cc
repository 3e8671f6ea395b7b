#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/durations.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/report/charts.h"
#include "cli/report/job_table.h"
#include "cli/report/markup.h"
#include "cli/report/overview.h"
#include "cli/report/page_style.h"
#include "cli/report/process_state.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/phrases.h"
#include "forensics/present/presentation.h"
#include "forensics/trace/secrets.h"

namespace tfguard {
namespace {

constexpr size_t kMaxCards = 30;

Html section(const char* title, const Html& body) {
  return body.markup().empty() ? body : Html::of("<h3>{}</h3>\n{}\n", title, body);
}

Html lined_table(const Html& head, const Html& rows) {
  if (rows.markup().empty()) return rows;
  return Html::of(
      "<div class=scroll><table class=lined><thead><tr>{}</tr></thead>\n{}</table></div>", head,
      rows);
}

Html card(std::string_view kind, std::string_view label, const std::string& text,
          const std::vector<Detail>& details, const Html& rest = {}) {
  Html rows;
  for (const Detail& detail : details)
    rows += Html::of("<tr><th>{}</th><td>{}</td></tr>", detail.label, detail.text);
  return Html::of(
      "<div class=\"card {0}\"><p><b class={0}>{1}</b> {2}</p><table>{3}</table>{4}</div>\n", kind,
      label, text, rows, rest);
}

Html command_and_note(const Fix& fix) {
  return Html::of("<pre class=fix>{}</pre><p class=faint>{}</p>", fix.text, note_of(fix));
}

Html finding_card(const Finding& finding) {
  Html fixes;
  for (const Fix& fix : finding.fixes) fixes += command_and_note(fix);
  return card(name_of(finding.severity),
              fmt::format("{} {}", name_of(finding.severity), name_of(finding.id)),
              hedged(finding.summary, finding.confidence), all_details(finding), fixes);
}

// Consequences fold under their cause.
Html findings_part(const ProcessReport& process) {
  Html html;
  for (const Finding& finding : process.findings) {
    if (&root_of(process.findings, finding) != &finding) continue;
    Finding shown = beside_plan(finding, process.plan);
    if (!process.plan) shown.fixes.clear();  // A healthy job needs none.
    html += finding_card(shown);
    Html effects;
    size_t count = 0;
    for (const Finding& other : process.findings) {
      if (&other == &finding || &root_of(process.findings, other) != &finding) continue;
      effects += finding_card(other);
      ++count;
    }
    if (count != 0)
      html += Html::of("<details><summary>{} of {}</summary>{}</details>\n",
                       counted(count, "consequence"), name_of(finding.id), effects);
  }
  return html;
}

// Returns nothing unless the file is a Python program that is as it was when the job began. A trace
// may be another user's, and must not bring just any file onto the page.
std::string source_line(const Process& process, const Frame& frame) {
  const bool is_absolute = frame.file.starts_with('/');
  if (!is_absolute && process.may_have_moved) return "";
  const std::string path =
      real_path(is_absolute ? frame.file : process.working_folder + "/" + frame.file);
  struct stat file {};
  if (!path.ends_with(".py") || stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
      file.st_mtim.tv_sec > process.start_unix_ns / kNsPerSecond)
    return "";
  const std::vector<std::string> lines = split(read_file(path).value_or(""), "\n");
  constexpr size_t kLongestLine = 300;
  return frame.line == 0 || frame.line > lines.size()
             ? ""
             : without_secrets(trimmed(lines[frame.line - 1])).substr(0, kLongestLine);
}

Html verdict_part(const ProcessReport& process, bool shows_source) {
  const JobVerdict& verdict = *process.verdict;
  const Facts& facts = process.trace.facts;
  const std::string code =
      shows_source && verdict.source ? source_line(facts.process, *verdict.source) : "";
  Html source = code.empty() ? Html()
                             : Html::of(
                                   "<tr><th>line</th><td><pre><span class=faint>{} | </span>{}"
                                   "</pre></td></tr>",
                                   line_of(facts, *verdict.source), code);
  Html rows;
  for (const Detail& detail : verdict.details) {
    if (detail.is_command) rows += std::exchange(source, {});
    rows += Html::of(detail.is_command ? "<tr><th>{}</th><td><pre class=fix>{}</pre></td></tr>"
                                       : "<tr><th>{}</th><td>{}</td></tr>",
                     detail.label, detail.text);
  }
  rows += source;
  return rows.markup().empty() ? rows
                               : Html::of("<div class=\"card {}\"><table>{}</table></div>\n",
                                          name_of(verdict.severity), rows);
}

Html plan_part(const PrintedPlan& plan) {
  Html steps;
  for (const Fix& step : plan.steps) steps += Html::of("<li>{}</li>", command_and_note(step));
  Html html = Html::of("<p>{}</p><ol>{}</ol>", plan_headline(plan), steps);
  for (const Fix& other : plan.alternatives)
    html += Html::of("<p>Or:</p>{}", command_and_note(other));
  for (const Detail& remark : plan.remarks)
    html += Html::of("<p class=faint>{}: {}</p>", remark.label, remark.text);
  return html;
}

Html search_rows(const Library& library) {
  Html rows;
  const auto add = [&](const char* style, const char* outcome, SearchSource rule,
                       const std::string& place) {
    const bool is_first = rows.markup().empty();
    rows += Html::of(
        "<tr class=\"{}\"><th><code>{}</code></th><td class={}>{}</td><td class=faint>{}</td><td "
        "class=path><code>{}</code></td></tr>\n",
        is_first ? "" : "more", is_first ? file_name(library.name) : "", style, outcome,
        rule == SearchSource::kUnknown ? "" : name_of(rule), place);
  };
  if (library.state == LoadState::kLoaded)
    add("good", "loaded", library.found_by, with_version(library.path, library.version));
  if (library.state != LoadState::kLoaded)
    add("error", library.state == LoadState::kFailed ? "failed" : "not known",
        SearchSource::kUnknown, library.loader_message);
  if (!library.damaged_file.empty())
    add("error", "damaged", library.damaged_file_rule, library.damaged_file);
  for (const Copy& copy : library.other_copies) {
    add("warning", copy.found_at.rule == SearchSource::kUnknown ? "not searched" : "not used",
        copy.found_at.rule, with_version(copy.path, copy.version));
  }
  for (const Place& place : library.searched) {
    if (place.exists || place.rule == SearchSource::kLdLibraryPath)
      add("faint", place.exists ? "tried" : "no folder", place.rule, place.path);
  }
  return rows;
}

Html search_table(const Facts& facts) {
  Html rows;
  for (const Library& library : facts.libraries) rows += search_rows(library);
  return lined_table(
      Html::of("<th>Requested</th><th>Outcome</th><th>Found through</th><th>File</th>"), rows);
}

Html fit_grid(const Facts& facts) {
  // Indexed by Fit.
  constexpr std::pair<const char*, const char*> kCells[] = {{"faint", "?"},
                                                            {"good", "native"},
                                                            {"warning", "PTX"},
                                                            {"error", "fails"},
                                                            {"error", "none"}};
  std::set<int> own;
  for (const Device& device : facts.driver.devices) own.insert(architecture_of(device));
  std::set<int> gpus = {37, 52, 61, 70, 75, 80, 86, 90, 120};
  gpus.insert(own.begin(), own.end());

  Html head = Html::of("<th>Compute capability</th>");
  for (const int gpu : gpus)
    head += Html::of("<th class=\"{}\">{}.{}{}</th>", own.contains(gpu) ? "own" : "", gpu / 10,
                     gpu % 10, own.contains(gpu) ? ", this GPU" : "");
  Html rows;
  for (const GpuCode& code : facts.gpu_code) {
    if (code.empty()) continue;
    Html cells;
    for (const int gpu : gpus) {
      const auto [style, word] = kCells[static_cast<size_t>(fit_of(facts, code, gpu))];
      cells += Html::of("<td class=\"{}{}\">{}</td>", style, own.contains(gpu) ? " own" : "", word);
    }
    rows += Html::of("<tr><th><code>{}</code>{}</th>{}</tr>\n", file_name(code.path),
                     code.is_generated ? ", generated kernels" : "", cells);
  }
  if (rows.markup().empty()) return rows;
  return Html::of(
      "{}<p class=faint>PTX: the driver must compile it first. Fails: it has PTX, but is known to "
      "fail or give wrong results.</p>",
      lined_table(head, rows));
}

Html process_part(const ProcessReport& process, size_t index, bool is_alone, const Html& verdict) {
  const Trace& trace = process.trace;
  const Facts& facts = trace.facts;
  const std::string title = process_title(facts.process);
  Html html =
      is_alone ? Html::of("<p>{}</p>", title) : Html::of("<h2 id=process-{}>{}</h2>", index, title);
  html += verdict;
  html += Html::of("<p class=faint>{}</p>", origin_line(facts.process));
  html += Html::of("<p class=faint>{}</p>", closing_line(process.findings, facts));
  for (const Line& line : state_lines(trace)) html += Html::of("<p class=faint>{}</p>", line.text);
  for (const std::string& gap : trace.gaps) html += Html::of("<p class=warning>{}</p>", gap);
  for (const Finding& finding : process.findings) {
    if (const auto* loss = finding.as<NonFiniteLoss>(); loss && finding.is_complaint())
      html += section("The loss", loss_chart(loss->scalar->readings));
  }
  if (process.plan) html += section("Plan", plan_part(*process.plan));
  html += section("Findings", findings_part(process));

  Html calls;
  for (const Line& line : trace.is_closed ? Lines() : last_calls(trace))
    calls += Html::of("{}\n", line.text);
  html += section("Last calls", calls.markup().empty() ? calls : Html::of("<pre>{}</pre>", calls));
  html += section("Bad outputs over time", bad_output_chart(facts));
  Html stack = facts.framework ? Html::of("<p>{}</p>", framework_line(*facts.framework)) : Html();
  for (const Line& line : driver_lines(facts.driver)) stack += Html::of("<p>{}</p>", line.text);
  stack += search_table(facts);
  html += section("Libraries", stack);
  html += section("Code for each GPU", fit_grid(facts));
  Html variables;
  for (const auto& [name, value] : facts.process.environment)
    variables += Html::of("<tr><th><code>{}</code></th><td class=path><code>{}</code></td></tr>",
                          name, value);
  html +=
      section("Variables", lined_table(Html::of("<th>Name</th><th>At start-up</th>"), variables));
  return html;
}

template <class Group, class Card>
Html cards(const std::vector<Group>& groups, Card card_of) {
  Html html;
  for (size_t i = 0; i < std::min(groups.size(), kMaxCards); ++i) html += card_of(groups[i]);
  if (groups.size() > kMaxCards)
    html += Html::of("<p class=faint>And {} more.</p>", groups.size() - kMaxCards);
  return html;
}

Html jobs_part(const Jobs& jobs) {
  Html rows;
  for (const Job* job : jobs.most_urgent(kMaxJobsOnPage)) {
    const Row row = job_row(*job);
    const std::optional<Device> card = job->cause() ? job->cause()->finding.card : std::nullopt;
    const char* style = job->has_trouble()              ? "error"
                        : job->state() == JobState::kOk ? "good"
                                                        : "faint";
    rows += Html::of(
        "<tr><td class=name><a "
        "href=\"#process-{}\">{}</a></td><td>{}</td><td>{}</td><td>{}</td><td "
        "class={}>{}</td><td>{}</td><td class=wide>{}</td><td class=wide>{}</td><td "
        "class=wide>{}</td></tr>\n",
        job->example, row[0], row[1], row[2], row[3], style, row[4], row[5], row[6], row[7],
        card ? card_phrase(*card) : "-");
  }
  Html html = lined_table(Html::of("<th>Job</th><th>User</th><th>Start</th><th>Time</th><th>State</"
                                   "th><th>Host</th><th>Command</th><th>Cause</th><th>GPU</th>"),
                          rows);
  if (jobs.all().size() > kMaxJobsOnPage)
    html += Html::of("<p class=faint>And {} more, which <code>tfguard list</code> shows.</p>",
                     jobs.all().size() - kMaxJobsOnPage);
  return html;
}

Html overview_part(const Overview& overview) {
  Html html = Html::of("<p>{}</p>", overview.headline());
  html += cards(overview.cards().suspects(), [](const SuspectCard& suspect) {
    return card("error", "GPU that stands out", suspect.sentence(), {});
  });
  if (overview.jobs().all().size() > 1) html += jobs_part(overview.jobs());
  for (const Job* job : overview.jobs().most_urgent(kMaxCards)) {
    if (const std::string who = job->who_is_behind(); !who.empty())
      html += card("error", "job " + job->name(), who, {});
  }
  html += cards(overview.causes(), [&](const Overview::Cause& cause) {
    return card(name_of(cause.severity),
                fmt::format("{} {}", name_of(cause.severity), name_of(cause.id)), cause.summary,
                {{"in", overview.who(cause.members)}});
  });
  html += cards(overview.oddities(), [&](const Overview::Oddity& oddity) {
    return card(
        "warning", "differs from the rest", oddity.aspect,
        {{"in", overview.who(oddity.members)}, {"these", oddity.value}, {"others", oddity.usual}});
  });
  html += cards(overview.stops(), [&](const Overview::Stop& stop) {
    return card("warning", "unfinished", stop.state, {{"in", overview.who(stop.members)}});
  });
  return html;
}

// Returns the CSS class and the text of the page's headline.
std::pair<std::string_view, std::string> verdict_of(const Overview& overview) {
  if (const Jobs& jobs = overview.jobs(); jobs.all().size() > 1)
    return {std::ranges::any_of(jobs.all(), &Job::has_trouble) ? "error" : "faint",
            jobs.headline()};
  const std::vector<Overview::Cause> causes = overview.causes();
  if (!causes.empty() && causes.front().severity != Severity::kNote)
    return {name_of(causes.front().severity), causes.front().summary};
  if (const auto stops = overview.stops(); !stops.empty())
    return {"warning", "Unfinished: " + stops.front().state};
  return {"good", "No error or warning in what was checked"};
}

}  // namespace

std::string report_html(const Overview& overview, const ShownProcesses& shown, bool is_redacted) {
  const ProcessReport* const main = process_with_verdict(overview, shown);
  auto [style, title] = verdict_of(overview);
  if (main) {
    style = name_of(main->verdict->severity);
    title = headline(main->verdict->severity, main->verdict->id, main->verdict->headline).text;
  }
  const std::optional<Line> end = overview.recorded_end();
  const bool has_own_cause = main && main->verdict->id != Id::kJobFailed;
  if (end && !has_own_cause) {
    style = overview.has_error() ? "error" : "note";
    title = end->text;
  }
  Html body = Html::of("<title>tfguard: {1}</title>\n<h1 class={0}>{1}</h1>\n", style, title);
  if (main && (has_own_cause || !end)) body += verdict_part(*main, !is_redacted);
  if (const std::string warning = overview.incompleteness(); !warning.empty())
    body += Html::of("<p class=warning>{}</p>", warning);
  if (overview.size() > 1) body += overview_part(overview);
  for (const auto& [index, process] : shown) {
    Html own;
    if (const std::optional<JobVerdict>& verdict = process.verdict; verdict && &process != main)
      own = Html::of("<p class={}><b>{}</b></p>{}", name_of(verdict->severity),
                     headline(verdict->severity, verdict->id, verdict->headline).text,
                     verdict_part(process, !is_redacted));
    body += process_part(process, index, overview.size() == 1, own);
  }
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport "
      "content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n<style>{}</style>\n{}</html>\n",
      kPageStyle, body.markup());
}

}  // namespace tfguard
