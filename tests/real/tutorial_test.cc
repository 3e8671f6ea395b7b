// Follows docs/tutorial.md in one shell, as a new user would.

#include "tests/real/real_fix.h"

namespace tfguard::test {
namespace {

using Tutorial = RealFix;

TEST_F(Tutorial, EachCommandPrintsWhatThePageShows) {
  env["PATH"] = built("") + ":" + stack("analysis/bin:") + env["PATH"];
  env.erase("LD_LIBRARY_PATH");
  env["CUDA_VISIBLE_DEVICES"] = "-1";
  const std::string next_block = "--- next block ---";
  std::string script = "exec 2>&1; cd '" SOURCE_FOLDER "'\n";
  std::vector<Words> shown;
  std::string fence;
  for (const std::string& line : split(*read_file(SOURCE_FOLDER "/docs/tutorial.md"), "\n")) {
    if (line.starts_with("```")) {
      fence = line.substr(3);
      if (fence != "sh") continue;
      script += "echo " + next_block + "\n";
      shown.emplace_back();
    } else if (fence == "sh") {
      script += line + "\n";
    } else if (fence == "text" && line != "...") {
      shown.back().push_back(line);
    }
  }
  const Outcome outcome = run_unguarded({"bash", "-c", script});
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  size_t end = outcome.out.find(next_block);
  for (const Words& lines : shown) {
    const size_t start = std::exchange(end, outcome.out.find(next_block, end + 1));
    for (const std::string& line : lines)
      EXPECT_THAT(outcome.out.substr(start, end - start), HasSubstr(line));
  }
  EXPECT_TRUE(is_present(path("tutorial/job/ticket.html")));
}

}  // namespace
}  // namespace tfguard::test
