// Traces that release 0.1.0 wrote, each stored beside the JSON report that it gave for them.

#include <cstddef>
#include <regex>
#include <set>

#include "base/files.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/format.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class ReleasedTraces : public JobTest {
 protected:
  static constexpr const char* kNames[] = {"outputs", "setup"};

  std::string unpack(const std::string& file) const {
    const Outcome outcome = run_unguarded(
        {"gzip", "-dc", SOURCE_FOLDER "/tests/support/fixtures/format-1-" + file + ".gz"});
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    return outcome.out;
  }

  static Words fact_lines(const std::string& trace) {
    TraceHeader header{};
    trace.copy(reinterpret_cast<char*>(&header), sizeof header);
    Words lines = split(trace.substr(offsetof(TraceImage, facts), header.fact_bytes), "\n");
    std::erase(lines, "");
    return lines;
  }

  // Objects may gain keys, and a fix its variables. A value whose JSON pointer matches `may_change`
  // need only be there.
  static void expect_kept(const Json& released, const Json& today, const std::string& pointer = "",
                          const std::regex* may_change = nullptr) {
    if (may_change && std::regex_match(pointer, *may_change)) return;
    if (released.is_object() && today.is_object()) {
      for (const auto& item : released.items()) {
        const std::string inner = pointer + "/" + item.key();
        if (!today.contains(item.key())) {
          ADD_FAILURE() << inner << " is gone";
        } else if (item.key() != "text" || !is_python_fix(released)) {
          expect_kept(item.value(), today.at(item.key()), inner, may_change);
        }
      }
    } else if (released.is_array() && today.is_array()) {
      ASSERT_EQ(today.size(), released.size()) << pointer << " is now " << today.dump();
      for (size_t i = 0; i < released.size(); ++i)
        expect_kept(released[i], today[i], pointer + "/" + std::to_string(i), may_change);
    } else if (!released.is_null() || !pointer.ends_with("/env")) {
      EXPECT_EQ(today, released) << pointer;
    }
  }

 private:
  // The text of such a fix is prose too. The release marks one only by its note.
  static bool is_python_fix(const Json& released) {
    const Json note = released.value("note", Json());
    return note.is_string() && note.get<std::string>().starts_with("that is Python");
  }
};

TEST_F(ReleasedTraces, HoldEveryKindOfFactAndNoFieldIsLost) {
  std::set<std::string> kinds;
  for (const std::string name : kNames) {
    for (const std::string& line : fact_lines(unpack(name + ".tfguard"))) {
      SCOPED_TRACE(line);
      Json stored = Json::parse(line);
      // The release also stored an empty outcome for the call during which a kernel faulted.
      if (const auto culprit = "/fault/culprit"_json_pointer; stored.contains(culprit)) {
        for (const char* key : {"status", "non_finite", "tally", "gpu", "meets_known_defect",
                                "element", "compared_samples", "wrong_samples", "is_trial",
                                "in_mixed_precision", "has_persisted"})
          stored[culprit].erase(key);
      }
      kinds.insert(stored.begin().key());
      const std::optional<Fact> fact = decode_fact(line);
      ASSERT_TRUE(fact);
      expect_kept(stored, Json::parse(encode_fact(*fact)));
    }
  }
  EXPECT_THAT(kinds, testing::UnorderedElementsAre(
                         "process", "framework", "library", "driver", "bad_gemm", "obstacle",
                         "ending", "gpu_code", "shortage", "start_failure", "failed_call", "fault",
                         "saved_call", "announcement", "exit", "local_copy"));
}

TEST_F(ReleasedTraces, GiveTheReleasedReportButForProseAndAddedKeys) {
  // Arrays keep their lengths, so a new gap, finding or fix shows.
  const std::string prose = R"(/processes/\d+/(trace_gaps/\d+|findings/\d+/)"
                            R"((summary|details|fixes/\d+/note|evidence/ruled_out/\d+/reason)))";
  // The release gave each of these findings its own fix, and now they share one plan.
  const std::string planned = "|/processes/0/findings/(1/fixes|[24]/fixes/0/(text|env))";
  for (const std::string name : kNames) {
    SCOPED_TRACE(name);
    const std::regex may_change(name == "setup" ? prose + planned : prose);
    write("stored.tfguard", unpack(name + ".tfguard"));
    const Outcome outcome = tfguard({"report", "--json", "stored.tfguard"});
    ASSERT_EQ(outcome.status, 1) << outcome.err;
    // Both jobs ended badly, which the release did not report.
    Json today = Json::parse(outcome.out);
    auto& findings = today["processes"][0]["findings"].get_ref<Json::array_t&>();
    EXPECT_EQ(
        std::erase_if(findings, [](const Json& finding) { return finding["id"] == "job-failed"; }),
        1);
    expect_kept(Json::parse(unpack(name + ".json")), today, "", &may_change);
  }
}

}  // namespace
}  // namespace tfguard::test
