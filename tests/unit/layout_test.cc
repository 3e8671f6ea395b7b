// The direction of dependencies between the folders.

#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

using Layout = JobTest;

TEST_F(Layout, AHeaderFromTheWrongDirectionIsNotFound) {
  const auto can_include = [&](const std::string& part, const std::string& header) {
    const Json commands = Json::parse(*read_file(built("compile_commands.json")));
    write("probe.cc", "#include \"" + header + "\"\n");
    for (const std::string& command : column(commands, "command")) {
      const size_t output = command.find(" -o ");
      if (command.find("/" + part + ".dir/", output) == std::string::npos) continue;
      return run_unguarded({"sh", "-c", command.substr(0, output) + " -M probe.cc"}).status == 0;
    }
    throw std::runtime_error("there is no part " + part);
  };
  EXPECT_TRUE(can_include("hooks", "base/files.h"));
  EXPECT_FALSE(can_include("base", "loader/search.h"));
  EXPECT_FALSE(can_include("present", "shim/session/log.h"));
  EXPECT_TRUE(can_include("present", "nlohmann/json.hpp"));
  for (const char* part : {"rules", "plan"}) {
    EXPECT_TRUE(can_include(part, "forensics/facts/facts.h"));
    for (const char* header : {"nlohmann/json.hpp", "forensics/present/lines.h"})
      EXPECT_FALSE(can_include(part, header)) << part << " " << header;
  }
  EXPECT_FALSE(can_include("hooks", "cli/terminal.h"));
  EXPECT_FALSE(can_include("command", "shim/session/start_up.h"));
  EXPECT_FALSE(can_include("gpu_checks", "tests/sim/faults.h"));
}

TEST_F(Layout, TheShimCarriesNoTextOfTheManualOrTheHelp) {
  const std::string manual = *read_file(SOURCE_FOLDER "/docs/reference/findings.md");
  for (const std::string& text :
       {manual.substr(manual.size() - 60), std::string("End the job with status 86")}) {
    EXPECT_EQ(count_of(text, *read_file(built("tfguard"))), 1);
    EXPECT_EQ(count_of(text, *read_file(shim())), 0);
  }
}

}  // namespace
}  // namespace tfguard::test
