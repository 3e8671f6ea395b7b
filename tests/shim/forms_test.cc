// The forms of a report: the page, the exports, the terminal, and each of them redacted.

#include "base/text.h"
#include "forensics/trace/folder.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Forms : public JobTest {
 protected:
  // The demo, whose good cuDNN lies in `folder` and loses to an old one.
  Outcome run_demo(const std::string& folder, const Words& arguments = {}) {
    copy(built("sim/cudnn-8.2.1/libcudnn.so.8"), folder + "/libcudnn.so.8.2.1");
    link("libcudnn.so.8.2.1", folder + "/libcudnn.so.8");
    env["LD_LIBRARY_PATH"] =
        sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"}) + ":" + path(folder);
    Words command = {built("sim/demo")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return run(command);
  }

  std::map<std::string, std::string> every_form(const Words& options = {}) const {
    std::map<std::string, std::string> forms;
    for (Words command : {Words{"report"},
                          {"report", "--json"},
                          {"report", "--html", "page"},
                          {"export", "--format", "jsonl"},
                          {"export", "--format", "perfetto"},
                          {"diff", "traces", "healthy"}}) {
      const std::string name = command.back();
      command.insert(command.end(), options.begin(), options.end());
      const Outcome outcome = tfguard(command);
      EXPECT_LE(outcome.status, 1) << outcome.err;
      forms[name] = name == "page" ? *read_file(path("page")) : outcome.out;
    }
    return forms;
  }

  void keep_a_healthy_trace() {
    run({built("sim/demo"), "healthy"});
    copy(traces_in(path("traces")).at(0), "healthy/one.tfguard");
  }

  std::string on_a_terminal(const std::string& arguments) const {
    return run_unguarded({"script", "-qec",
                          "stty cols 80; " + shell_quoted(built("tfguard")) + " " + arguments,
                          "/dev/null"})
        .out;
  }
};

TEST_F(Forms, HostileTextStaysTextInEveryOne) {
  keep_a_healthy_trace();
  const std::string hostile = "a'b\"c\nd\033[31m\xc2\x9b<script>alert(1)&amp 中文\xff";
  const std::string log = run_demo(hostile, {hostile}).err;
  std::map<std::string, std::string> forms = every_form();
  forms["log"] = log;
  for (const auto& [name, text] : forms) {
    EXPECT_THAT(text, HasSubstr("中文")) << name;
    for (const std::string& line : split(text, "\n")) EXPECT_EQ(printable(line), line) << name;
  }
  EXPECT_EQ(count_of("[tfguard] ", log), count_of("\n", log));
  EXPECT_THAT(forms["page"], testing::AllOf(Not(HasSubstr("<script")),
                                            HasSubstr("&lt;script&gt;alert(1)&amp;amp")));
  EXPECT_EQ(Json::parse(forms["--json"])["processes"][0]["command"][1],
            hostile.substr(0, hostile.size() - 1) + "\uFFFD");

  const std::string fix = finding("cudnn-mismatch")["fixes"][0]["text"];
  run({"bash", "-c", fix + "; exec $0 healthy", built("sim/demo")});
  EXPECT_THAT(complaints(), IsEmpty()) << fix;
}

TEST_F(Forms, RedactionLeavesNoNameAndKeepsTheFindings) {
  env["USER"] = "zqalice";
  env["API_TOKEN"] = "zqsecret";
  keep_a_healthy_trace();
  run_demo("home/zqbob/zqalice_env", {"--password=zqsecret", "zqdata"});
  const std::map<std::string, std::string> forms = every_form({"--redact"});
  for (const auto& [name, text] : forms) {
    for (const std::string& secret :
         {std::string("zq"), std::string(file_name(real_path(path(".")))),
          "\"" + host_name() + "\"", " " + host_name() + ":", "-" + host_name() + "-"}) {
      EXPECT_THAT(text, Not(HasSubstr(secret))) << name;
    }
    EXPECT_THAT(text, HasSubstr("cudnn-mismatch")) << name;
  }
  EXPECT_EQ(every_form({"--redact"}), forms);
  const Json both =
      Json::parse(tfguard({"report", "traces", "healthy", "--json", "--redact"}).out)["processes"];
  EXPECT_EQ(both[0]["host"], both[1]["host"]);
  EXPECT_EQ(both[0]["working_directory"], both[1]["working_directory"]);
}

TEST_F(Forms, TheExportsHaveEveryEventInOrder) {
  run_demo("good");
  std::map<std::string, int> kinds;
  uint64_t time = 0;
  for (const std::string& line :
       split(tfguard({"export", traces_in(path("traces")).at(0)}).out, "\n")) {
    if (line.empty()) continue;
    const Json event = Json::parse(line);
    ++kinds[event["event"]];
    EXPECT_LE(std::exchange(time, event["time_ns"]), event["time_ns"]);
  }
  EXPECT_EQ(
      std::tuple(kinds["process"], kinds["library"], kinds["finding"], kinds["call"], kinds["end"]),
      std::tuple(1, 5, 2, report()["calls"].size(), 1));

  // What the trace event format asks of each phase.
  tfguard({"export", "traces", "traces", "--format", "Perfetto", "-o", "timeline.json"});
  std::map<std::string, int> categories;
  const Json timeline = Json::parse(*read_file(path("timeline.json")));
  for (const Json& event : timeline["traceEvents"]) {
    EXPECT_TRUE(event["name"].is_string() && event["pid"].is_number_integer() &&
                event["tid"].is_number_integer())
        << event;
    const std::string phase = event["ph"];
    EXPECT_TRUE(phase == "M"
                    ? event["args"]["name"].is_string()
                    : event["ts"] >= 0 &&
                          (phase == "X" ? event["dur"] >= 0 : phase == "i" && event["s"] == "t"))
        << event;
    ++categories[event.value("cat", "")];
  }
  EXPECT_EQ(std::tuple(categories["library"], categories["finding"], categories["call"]),
            std::tuple(10, 4, 2 * kinds["call"]));
}

TEST_F(Forms, ThePageLeadsWithTheVerdictAndNeedsNothingElse) {
  run_demo("good");
  EXPECT_EQ(tfguard({"report", "--html", "page.html"}).status, 1);
  const std::string page = *read_file(path("page.html"));
  EXPECT_THAT(page,
              testing::ContainsRegex("<h1 class=error>[^<]*TensorFlow needs "
                                     "cuDNN.*<svg.*<rect.*>loaded<.*8.0.5.*>not used<.*8.2.1"));
  for (const char* reference : {"src=", "href=", "url(", "@import"})
    EXPECT_THAT(page, Not(HasSubstr(reference)));
}

TEST_F(Forms, ATraceIsNeverOverwrittenByAnOutput) {
  run_demo("good");
  const std::string trace = traces_in(path("traces")).at(0);
  EXPECT_THAT(tfguard({"report", "--html", trace}).err,
              HasSubstr("is a trace, and would be overwritten"));
  EXPECT_EQ(tfguard({"export", "-o", trace}).status, 2);
  EXPECT_THAT(tfguard({"report", "--html", "absent/page.html"}).err,
              HasSubstr("cannot write absent/page.html: No such file"));
}

TEST_F(Forms, ATerminalGetsColourAndWrappedLinesButWholeFixes) {
  run_demo("good");
  EXPECT_THAT(tfguard({"report"}).out, Not(HasSubstr("\033")));
  EXPECT_THAT(on_a_terminal("report"),
              HasSubstr("\033[1;31merror cudnn-mismatch\033[0m: TensorFlow"));
  env["NO_COLOR"] = "1";
  const std::string plain = on_a_terminal("report");
  EXPECT_THAT(plain, Not(HasSubstr("\033")));
  EXPECT_THAT(plain, HasSubstr(finding("cudnn-mismatch")["fixes"][0]["text"].get<std::string>()));
  for (const std::string& line : split(plain, "\r\n")) {
    const bool cannot_be_broken = line.find("fix     ") != std::string::npos ||
                                  split(line, " ").empty() || split(line, " ").back().size() > 60;
    EXPECT_TRUE(line.size() <= 80 || cannot_be_broken) << line;
  }
}

}  // namespace
}  // namespace tfguard::test
