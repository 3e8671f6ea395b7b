#pragma once

#include "cli/report/report.h"
#include "tests/support/snapshot.h"

namespace tfguard::test {

// For tests on hand-made facts, with no job and no trace. Whatever a test asks about is also kept
// whole, in its snapshot.
class Rules : public testing::Test {
 protected:
  Rules() {
    use_framework(FrameworkName::kTensorFlow, "2.6.2");
    facts.add(Driver{{{12, 4}}, {{"A100", {{8, 0}}}}});
    cublas_ = load("libcublas.so.11", "11.4.1");
  }

  void TearDown() override {
    const char* name = testing::UnitTest::GetInstance()->current_test_info()->name();
    if (!snapshot_.empty()) expect_snapshot(std::string("rules/") + name, snapshot_);
  }

  void use_framework(FrameworkName name, const std::string& version) {
    Framework framework;
    framework.name = name;
    framework.version = version;
    framework.folder = "/env/" + std::string(name_of(name));
    framework.cuda = {{11, 2}};
    framework.cudnn = {{{8, 2, 1}}, VersionSource::kBinary};
    framework.needs = {"libcusolver.so.11"};
    facts.add(framework);
  }

  uint32_t load(const std::string& name, const std::string& version,
                const std::string& soname = "") {
    Library library;
    library.id = static_cast<uint32_t>(facts.libraries.size());
    library.state = LoadState::kLoaded;
    library.name = name;
    library.soname = soname.empty() ? name : soname;
    library.path = "/cuda/" + name;
    library.found_by = SearchSource::kLdLibraryPath;
    library.version_on_disk = Version::parse(version);
    library.version = {library.version_on_disk, VersionSource::kBinary};
    facts.add(library);
    return library.id;
  }

  void add_gemm(const tfguard::Outcome& outcome, int64_t batch = 2) {
    Gemm gemm;
    gemm.m = gemm.n = gemm.k = 4;
    gemm.batch = batch;
    gemm.c.type = ElementType::kF32;
    facts.add(BadCall{{"cublasSgemmStridedBatched", cublas_, 7, 100, 1, {}, gemm}, outcome});
  }

  static NonFinite nan_with(Verdict verdict) {
    NonFinite outcome{};
    outcome.non_finite.total = outcome.non_finite.nan = 1;
    outcome.element.verdict = verdict;
    return outcome;
  }

  // Such as "error launch-failed < gpu-memory", where the last part is the cause.
  Words found() const {
    Words lines;
    for (const Finding& finding : judged().findings) {
      lines.push_back(std::string(name_of(finding.severity)) + " " +
                      std::string(name_of(finding.id)));
      if (finding.cause) lines.back() += " < " + std::string(name_of(*finding.cause));
    }
    return lines;
  }

  Finding finding(Id id) const {
    for (const Finding& one : judged().findings) {
      if (one.id == id) return one;
    }
    throw std::runtime_error("there is no " + std::string(name_of(id)));
  }

  Findings findings() const { return judged().findings; }
  PrintedPlan plan() const { return judged().plan.value(); }

  Words steps() const {
    Words lines;
    for (const Fix& step : plan().steps) lines.push_back(step.text);
    return lines;
  }

  Facts facts;

 private:
  ProcessReport judged() const {
    ProcessReport report{present(facts, diagnose(facts)), {"", facts, true, true, {}}};
    const std::string whole = as_text(process_lines(report, Depth::kFull));
    // The heading has the local time.
    const std::string text =
        whole.substr(std::min(whole.find("\n\n"), whole.size())) +
        json_lines("{\"processes\": [" + JsonReport(1).render(report) + "]}", {"findings", "plan"});
    if (snapshot_.find(text) == std::string::npos) snapshot_ += text;
    return report;
  }

  uint32_t cublas_ = 0;
  mutable std::string snapshot_;
};

}  // namespace tfguard::test
