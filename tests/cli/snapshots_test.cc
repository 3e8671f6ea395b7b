// The text and the JSON of stored traces, and of the doctor's plans.

#include <set>

#include "forensics/knowledge/finding_ids.h"
#include "tests/support/snapshot.h"

namespace tfguard::test {
namespace {

constexpr const char* kSnapshots = SOURCE_FOLDER "/tests/snapshots/";

using Snapshots = JobTest;

TEST_F(Snapshots, OfTraces) {
  env["TZ"] = "UTC";
  for (const std::string& file : list_folder(std::string(kSnapshots) + "traces")) {
    if (!file.ends_with(".tfguard.gz")) continue;
    copy(kSnapshots + ("traces/" + file), file);
    const std::string text =
        tfguard({"report", "--full", file}).out + "\n" +
        json_lines(tfguard({"report", "--json", file}).out,
                   {"complete", "exit", "framework", "coverage", "findings", "plan", "last_op"});
    expect_snapshot("traces/" + file.substr(0, file.find('.')), text);
  }
}

TEST_F(Snapshots, OfWantedEnvironments) {
  const std::array<const char*, 5> cases[] = {
      {"tf-1.14-a100", "tensorflow==1.14", "A100", "470.82", "2.17"},
      {"tf-1.14-v100", "tensorflow-gpu==1.14", "V100", "470.82", "2.17"},
      {"tf-1.7-1080", "tensorflow-gpu==1.7.0", "GTX 1080 Ti", "470.82", "2.17"},
      {"tf-1.15-5090", "tensorflow==1.15.5", "RTX 5090", "575", "2.31"},
      {"tf-2.3-3090", "tensorflow==2.3.0", "RTX 3090", "535", "2.31"},
      {"tf-2.11-h100", "tensorflow==2.11.0", "H100", "535", "2.31"},
      {"tf-2.20-1080", "tensorflow==2.20.0", "GTX 1080 Ti", "575", "2.31"},
      {"tf-unknown", "tensorflow==7", "A100", "535", "2.31"},
      {"torch-1.7-a100", "torch==1.7.1", "A100", "470.82", "2.17"},
      {"torch-2.5-5090", "torch==2.5.1", "RTX 5090", "575", "2.31"},
      {"torch-old-driver", "torch", "H100", "470.82", "2.31"},
      {"jax-v100", "jax", "V100", "470.82", "2.17"}};
  for (const auto& [name, wanted, gpu, driver, glibc] : cases) {
    Words command = {"doctor",   "--want", wanted,    "--gpu", gpu,
                     "--driver", driver,   "--glibc", glibc};
    const std::string text = tfguard(command).out;
    command.emplace_back("--json");
    expect_snapshot(std::string("wanted/") + name,
                    text + "\n" + json_lines(tfguard(command).out, {"wanted", "plan"}));
  }
}

TEST_F(Snapshots, HoldEveryFinding) {
  std::string all;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kSnapshots)) {
    if (entry.path().extension() == ".txt") all += read_file(entry.path()).value_or("");
  }
  for (const std::string_view id : names(Id{}))
    EXPECT_NE(all.find("findings: {\"id\":\"" + std::string(id) + "\""), std::string::npos) << id;
}

}  // namespace
}  // namespace tfguard::test
