// Jobs that compute on the CPU, where the arithmetic is real.
#pragma once

#include <fmt/format.h>

#include <regex>

#include "base/text.h"
#include "tests/real/real_sites.h"

namespace tfguard::test {

class RealNans : public RealSites {
 protected:
  static constexpr const char* kTensorFlowJobs = SOURCE_FOLDER "/tests/real/nans_tensorflow.py";
  static constexpr const char* kPyTorchJobs = SOURCE_FOLDER "/tests/real/nans_pytorch.py";

  struct Broken {
    std::string job;
    std::string op;
    size_t line;
  };

  void use_on_cpu(const std::string& environment, const Words& arguments) {
    env["CUDA_VISIBLE_DEVICES"] = "-1";
    command_ = {stack(environment + "/bin/python")};
    command_.insert(command_.end(), arguments.begin(), arguments.end());
  }

  Words command_for(const std::string& job) const {
    Words command = command_;
    command.push_back(job);
    return command;
  }

  // Each of these jobs marks its faulty line with its name and the op.
  std::vector<Broken> broken_jobs() const {
    const std::regex mark(R"(  # (\w+): ([A-Z]\w+|aten::\w+)$)");
    std::vector<Broken> all;
    const Words lines = split(*read_file(command_.at(1)), "\n");
    for (size_t i = 0; i < lines.size(); ++i) {
      if (std::smatch match; std::regex_search(lines[i], match, mark))
        all.push_back({match.str(1), match.str(2), i + 1});
    }
    return all;
  }

  // Runs the job by default, and then pastes the line that its plan has. Returns the op's finding.
  Json follow_the_plan(const std::string& job) {
    const Outcome first = run(command_for(job));
    EXPECT_THAT(complaints(), ElementsAre("nonfinite-loss")) << first.err;
    const std::string line = report()["plan"]["steps"][0]["text"];
    EXPECT_THAT(line, StartsWith("TFGUARD_OPS="));
    const Outcome second = run({"bash", "-c", line});
    EXPECT_EQ(second.out, first.out);
    return finding("nonfinite-output");
  }

  // An Inf that later gives NaN is the fault. Returns false if other lines are named beside its
  // own.
  bool expect_op_and_line(const Broken& broken) {
    SCOPED_TRACE(broken.job);
    const Json evidence = follow_the_plan(broken.job)["evidence"];
    const Json root = evidence["infinity"].is_null() ? evidence : evidence["infinity"];
    const Json& site = root["site"];
    EXPECT_EQ(evidence["origin"], "op");
    EXPECT_THAT(site["candidates"].dump(), HasSubstr(fmt::format(R"("line":{}}})", broken.line)));
    EXPECT_THAT(root["forward_op"].dump() + site["op_type"].dump() + site["op"].dump(),
                HasSubstr(broken.op + "\""));
    return site["line"] == broken.line;
  }

  void expect_each_op_and_line(const std::string& jobs = "*") {
    size_t count = 0;
    size_t exact = 0;
    for (const Broken& broken : broken_jobs()) {
      if (!matches_any(jobs, broken.job)) continue;
      exact += expect_op_and_line(broken) ? 1 : 0;
      ++count;
    }
    EXPECT_GE(count, split(jobs, " ").size());
    EXPECT_GE(10 * exact, 9 * count);
  }

  void expect_quiet_and_unchanged(const Words& jobs) {
    for (const std::string& job : jobs) {
      SCOPED_TRACE(job);
      const Outcome plain = run_unguarded(command_for(job));
      for (const std::string ops : {"loss", "all"}) {
        env["TFGUARD_OPS"] = ops;
        const Outcome outcome = run(command_for(job));
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(outcome.out, plain.out);
        EXPECT_THAT(outcome.err, Not(testing::ContainsRegex("tfguard. (error|warning)")));
        EXPECT_EQ(report()["coverage"]["ops"] > 100, ops == "all");
      }
      env.erase("TFGUARD_OPS");
    }
  }

  // The doubles' kernels write nothing, so an op's output keeps the NaN that its memory had before.
  void expect_planted_nan_to_be_found(const std::string& style, const std::string& op) {
    constexpr const char* kJob = SOURCE_FOLDER "/tests/real/planted.py";
    env["TFGUARD_OPS"] = "all";
    const Outcome outcome = run({interpreter, kJob, style});
    EXPECT_EQ(outcome.out, "False False False True True True ") << outcome.err;
    const Json evidence = finding("nonfinite-output")["evidence"];
    EXPECT_EQ(evidence["site"]["op_type"], op);
    EXPECT_EQ(evidence["site"]["line"].dump(), line_marked(style, kJob));
    EXPECT_EQ(evidence["site"]["step"], 4);
  }

 private:
  Words command_;
};

}  // namespace tfguard::test
