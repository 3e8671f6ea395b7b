// What must hold for every job of every test, whatever that test is about.
#include <filesystem>
#include <fstream>
#include <regex>

#include "base/text.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

constexpr const char* kFaultyJobs = SOURCE_FOLDER "/tests/snapshots/faulty-jobs.txt";

// Leaves out the words, which hold names.
Words judgements(const Json& processes) {
  Words all;
  for (const Json& process : processes) {
    for (const Json& one : process["findings"])
      all.push_back(Json({one["id"], one["severity"], one["confidence"], one["cause"]}).dump());
    if (const Json& plan = process["plan"]; !plan.is_null())
      all.push_back(Json({plan["cures"], plan["verified"], column(plan["steps"], "kind")}).dump());
  }
  return all;
}

Words complaints_in(const Json& processes) {
  Words ids;
  for (const Json& process : processes) {
    for (const Json& finding : process["findings"]) {
      if (finding["severity"] != "note") ids.push_back(finding["id"]);
    }
  }
  return ids;
}

void expect_log_to_end_with_plan(const std::string& log, const Json& process) {
  const size_t closing_line = log.find("; trace: ");
  if (closing_line == std::string::npos) return;
  const std::string verdict = log.substr(closing_line);
  if (!has_any(verdict, {"more: "}) || process["plan"].is_null()) return;
  if (has_any(verdict, {" tfguard fix\n"})) {
    EXPECT_THAT(column(process["plan"]["steps"], "text"), Contains(StartsWith("conda create")));
    return;
  }
  size_t at = 0;
  for (const std::string& step : column(process["plan"]["steps"], "text")) {
    at = verdict.find(" " + printable(step) + "\n", at);
    ASSERT_NE(at, std::string::npos) << "The log's verdict lacks " << step << "\n" << verdict;
  }
  EXPECT_EQ(has_any(verdict, {" fix: "}),
            std::ranges::count(column(process["plan"]["steps"], "kind"), "experiment") !=
                std::ssize(process["plan"]["steps"]))
      << verdict;
}

// A test that makes a job faulty, though it exits with 0, has a line in that file for each finding.
void expect_to_be_meant(const std::string& id) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string name = std::string(test.test_suite_name()) + "." + test.name();
  const std::string line = std::regex_replace(name, std::regex("^\\w+/|/\\w+$"), "") + " " + id;
  if (std::ranges::count(split(read_file(kFaultyJobs).value_or(""), "\n"), line) != 0) return;
  if (std::getenv("UPDATE_SNAPSHOTS")) {
    std::ofstream(kFaultyJobs, std::ios::app) << line + "\n";
  } else {
    ADD_FAILURE() << "A job that went well has the error or warning " << id
                  << ". If that is right, add this line to " << kFaultyJobs << ":\n"
                  << line;
  }
}

}  // namespace

Json JobTest::processes_in(const std::string& folder, const Words& options) const {
  if (!std::filesystem::exists(folder)) return Json::array();
  Words command = {built("tfguard"), "report", "--json", folder};
  command.insert(command.end(), options.begin(), options.end());
  const Json report = Json::parse(Child(command, {}, "/").wait().out, nullptr, false);
  return report.is_object() ? report.at("processes") : Json::array();
}

void JobTest::expect_redaction_to_keep_findings() const {
  const Words plain = judgements(processes_in(path("traces")));
  const Words redacted = judgements(processes_in(path("traces"), {"--redact"}));
  // A process that is still running may have found more in between.
  if (redacted != plain && plain == judgements(processes_in(path("traces"))))
    ADD_FAILURE() << "Redaction changed " << Json(plain) << " to " << Json(redacted);
}

void JobTest::expect_plan_to_work(const Json& plan, const Words& command) const {
  // A call that the simulator is told to fail does so in any library.
  if (plan.is_null() || plan["verified"] != true || env.contains("SIM_FAIL")) return;
  std::string lines;
  for (const Json& step : plan["steps"]) {
    if (step["kind"] != "environment") return;
    lines += step["text"].get<std::string>() + "\n";
  }
  Words pasted = {"/bin/bash", "-ec", lines + "exec \"$@\"", "bash"};
  pasted.insert(pasted.end(), command.begin(), command.end());
  Environment again = with_shim();
  again["TFGUARD_DIR"] = path("traces-after-the-plan");
  again.erase("TFGUARD_LOG_FILE");
  const std::string log = Child(pasted, again, path("")).wait().err;
  const Json after = processes_in(again["TFGUARD_DIR"]);
  std::filesystem::remove_all(again["TFGUARD_DIR"]);
  EXPECT_THAT(after, Not(IsEmpty())) << lines << log;
  for (const std::string& id : complaints_in(after)) {
    // Many jobs here choose their own exit status.
    if (id != "job-failed") {
      EXPECT_THAT(plan["cures"], Not(Contains(id))) << lines << log;
    }
  }
}

Outcome JobTest::run(const Words& command) const {
  Outcome outcome = start(command)->wait();
  const Json all = processes_in(path("traces"));
  if (outcome.status == 0) std::ranges::for_each(complaints_in(all), expect_to_be_meant);
  if (all.size() != 1) return outcome;
  expect_log_to_end_with_plan(outcome.err, all[0]);
  expect_plan_to_work(all[0]["plan"], command);
  return outcome;
}

}  // namespace tfguard::test
