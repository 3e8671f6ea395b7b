// Tests run jobs as users do, in processes of their own, and read the log and the report.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "base/files.h"
#include "tests/support/process.h"

// Defines a job beside its tests. It runs in a fresh copy of the test program, with `arguments`.
#define JOB(name)                                                                   \
  void name##_job(const Words& arguments);                                          \
  const bool name##_is_registered = tfguard::test::register_job(#name, name##_job); \
  void name##_job([[maybe_unused]] const Words& arguments)

namespace tfguard::test {

using Json = nlohmann::json;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

constexpr const char* kCannotMount =
    "NOT TESTED: this needs a mount namespace, which cannot be made here";

bool register_job(const std::string& name, void (*job)(const Words&));

std::string built(const std::string& relative);
inline std::string shim() { return built("libtfguard.so"); }
// A list for LD_LIBRARY_PATH, from the names of folders in build/sim.
std::string sim_path(const Words& folders);
// The command that runs a JOB.
Words job(const std::string& name, const Words& arguments = {});

// The trace in format 2, whose bytes a test can edit.
std::string image_of(const std::string& trace);

size_t count_of(const std::string& part, const std::string& text);
// The log without each verdict, which repeats a finding.
std::string without_verdicts(const std::string& log);
// The value of `key` in each object of an array.
Words column(const Json& array, const std::string& key);
// The first object in `array` whose `key` is `value`. Throws if there is none.
Json row(const Json& array, const std::string& key, const std::string& value);

class JobTest : public testing::Test {
 protected:
  JobTest();
  ~JobTest() override;
  void TearDown() override;

  // Within this test's own folder, which is also the jobs' working directory and home.
  std::string path(const std::string& relative) const { return folder_ + "/" + relative; }
  std::string write(const std::string& relative, const std::string& content) const;
  std::string copy(const std::string& source, const std::string& relative) const;
  std::string link(const std::string& target, const std::string& relative) const;

  Outcome run_unguarded(const Words& command) const;
  // These forget the traces of earlier jobs first.
  std::unique_ptr<Child> start(const Words& command) const;
  // This also tests what must hold for every job: see properties.cc.
  Outcome run(const Words& command) const;

  Outcome tfguard(const Words& arguments) const;
  Json processes() const;
  // The report on the only process.
  Json report() const;
  Words finding_ids() const { return column(report()["findings"], "id"); }

  Json finding(const std::string& id) const { return row(report()["findings"], "id", id); }

  // Tries both forms of the latest report's first fix for `id`: the line as it is pasted, then its
  // `env`, which stays set. After each, `command` must give no warning and no error.
  void expect_fix_to_cure(const std::string& id, const Words& command);
  // The ids of the warnings and errors of the latest process.
  Words complaints() const;
  // Wraps `command` to run as on a machine with that kernel module. Nothing if no mount can be
  // made.
  std::optional<Words> with_kernel_module(const std::string& version, const Words& command) const;

  // Starts with a whole simulated stack on the search path.
  Environment env;

 private:
  std::string make_room_for(const std::string& relative) const;
  Environment with_shim() const;
  // Returns an empty array if the folder has no trace that can be read.
  Json processes_in(const std::string& folder, const Words& options = {}) const;
  void expect_redaction_to_keep_findings() const;
  void expect_plan_to_work(const Json& plan, const Words& command) const;

  std::string folder_;
};

}  // namespace tfguard::test
