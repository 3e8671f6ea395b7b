// The README's commands, the manual's links, and what the command says of itself.

#include "tests/support/readme.h"

#include <sys/stat.h>

#include <filesystem>

#include "tests/support/environment_test.h"

namespace tfguard::test {
namespace {

using Readme = EnvironmentTest;

TEST_F(Readme, EveryCommandRuns) {
  make_environment();
  chmod(write("env/bin/python", "#!/bin/sh\nexec '" + built("sim/demo") + "' healthy\n").c_str(),
        0755);
  env["PATH"] = path("env/bin:") + built("") + ":" + env["PATH"];
  // The build folder stands in for the /usr/lib of the .deb.
  env["LD_LIBRARY_PATH"] +=
      ":" + sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.2.1"}) + ":" + built("");
  write("requirements.txt", "tensorflow==1.14\n");
  int commands = 0;
  for (const char* page : {"README.md", "docs/README.zh.md"}) {
    for (const std::string& line : fenced_lines(page, "sh")) {
      if (line.starts_with("scripts/")) continue;  // One is below, and the other is running this.
      const Outcome outcome = run_unguarded({"bash", "-c", line});
      EXPECT_EQ(outcome.status, 0) << line << outcome.out << outcome.err;
      EXPECT_THAT(outcome.out + outcome.err + read_file(path("ticket.html")).value_or(""),
                  testing::ContainsRegex("TensorFlow|3 of 3 GEMMs checked"))
          << line;
      std::filesystem::remove(path("ticket.html"));
      ++commands;
    }
  }
  EXPECT_EQ(commands, 14);
}

TEST_F(Readme, ItsOutputIsThatOfScriptsRun) {
  if (built("") != real_path(SOURCE_FOLDER) + "/build/")
    GTEST_SKIP() << "NOT TESTED: scripts/run builds in build/";
  env["HOME"] = std::getenv("HOME");
  std::string output = run_unguarded({SOURCE_FOLDER "/scripts/run"}).out;
  for (size_t at = 0; (at = output.find(built("sim"))) != std::string::npos;)
    output.erase(at, built("sim").size());
  const Words shown = fenced_lines("README.md", "");
  EXPECT_GE(shown.size(), 5);
  EXPECT_THAT(split(output, "\n"), testing::IsSupersetOf(shown));
}

TEST_F(Readme, EveryLinkLeadsToAFile) {
  Words pages = {"README.md"};
  for (const std::string& page : list_folder(SOURCE_FOLDER "/docs"))
    pages.push_back("docs/" + page);
  for (const std::string& page : pages) {
    const std::string file = SOURCE_FOLDER "/" + page;
    const std::string text = *read_file(file);
    for (size_t at = 0; (at = text.find("](", at)) != std::string::npos;) {
      at += 2;
      EXPECT_TRUE(
          is_readable(folder_of(file) + "/" + text.substr(at, text.find_first_of("#)", at) - at)))
          << page << ": " << text.substr(at, 30);
    }
  }
}

TEST_F(Readme, TheManualPageHasEveryCommandAndSetting) {
  const std::string page = *read_file(SOURCE_FOLDER "/docs/tfguard.1");
  const std::string help = tfguard({"--help"}).out;
  const size_t start = help.find("\n  run ");
  const Words commands = split(help.substr(start + 1, help.find("\n\n", start) - start - 1), "\n");
  EXPECT_GE(commands.size(), 10);
  for (const std::string& line : commands) {
    if (line[2] == ' ') continue;
    EXPECT_THAT(page, HasSubstr("\n.It Cm " + split(trimmed(line), " ").front()));
  }
  for (const std::string& line : split(*read_file(SOURCE_FOLDER "/docs/settings.md"), "\n")) {
    if (!line.starts_with("| `TFGUARD_")) continue;
    EXPECT_THAT(page, HasSubstr(split(line, "`").at(1)));
  }
}

TEST_F(Readme, VersionHelpAndCompletionSayWhatThereIs) {
  EXPECT_THAT(tfguard({"--version"}).out,
              testing::MatchesRegex("tfguard [0-9.]+, trace format 3, PTX 3.2 for sm_30\n"));
  EXPECT_THAT(tfguard({"--help"}).out, HasSubstr("LD_PRELOAD=$(tfguard path)"));
  const auto completions = [&](const std::string& words) {
    const char* script =
        R"sh(source "$0"; COMP_WORDS=("$1" $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                            _tfguard "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}")sh";
    const char* file = SOURCE_FOLDER "/scripts/completion.bash";
    return run_unguarded({"bash", "-c", script, file, built("tfguard"), words}).out;
  };
  EXPECT_EQ(completions("re"), "report replay\n");
  EXPECT_EQ(completions("doctor --g"), "--gpu --glibc\n");
  EXPECT_EQ(completions("explain cudnn"), "cudnn-mismatch cudnn-wrong-cuda\n");
}

}  // namespace
}  // namespace tfguard::test
