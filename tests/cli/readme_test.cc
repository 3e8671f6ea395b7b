// The README's commands, the manual's links, and what the command says of itself.

#include "tests/support/readme.h"

#include <sys/stat.h>

#include <filesystem>
#include <iterator>
#include <regex>
#include <sstream>

#include "base/text.h"
#include "base/variables.h"
#include "tests/support/environment_test.h"

namespace tfguard::test {
namespace {

using Readme = EnvironmentTest;

constexpr const char* kBuildsElsewhere = "NOT TESTED: the scripts build in build/";

std::string cache_home() {
  const std::string named = variable("XDG_CACHE_HOME");
  return named.empty() ? variable("HOME") + "/.cache" : named;
}

Words pages_in(const std::string& folder) {
  Words pages;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/" + folder)) {
    if (file.path().extension() == ".md") pages.push_back(file.path());
  }
  return pages;
}

TEST_F(Readme, EveryCommandRuns) {
  if (built("") != real_path(SOURCE_FOLDER) + "/build/") GTEST_SKIP() << kBuildsElsewhere;
  make_environment();
  chmod(write("env/bin/python", "#!/bin/sh\nexec '" + built("sim/demo") + "' healthy\n").c_str(),
        0755);
  env["PATH"] = path("env/bin:") + env["PATH"];
  env["XDG_CACHE_HOME"] = cache_home();
  env["LD_LIBRARY_PATH"] += ":" + sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.2.1"});
  write("requirements.txt", "tensorflow==1.14\n");
  chmod(write("scripts/install", "#!/bin/sh\nexec '" SOURCE_FOLDER "/scripts/install' \"$@\"\n")
            .c_str(),
        0755);
  for (const char* page : {"README.md", "docs/README.zh.md"}) {
    std::string script;
    for (const std::string& line : fenced_lines(page, "sh")) {
      // One is below, and the other is running this.
      if (!matches_any("scripts/run* scripts/test*", line)) script += line + "\n";
    }
    const Outcome outcome = run_unguarded({"bash", "-exc", script});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(count_of("3 of 3 GEMMs checked", outcome.err), 2) << outcome.err;
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("TensorFlow 1.14"), HasSubstr("\nJOB ")));
    EXPECT_THAT(*read_file(path("ticket.html")), HasSubstr("3 of 3 GEMMs checked"));
  }
  EXPECT_TRUE(is_readable(path(".local/share/doc/tfguard/licenses/elfutils-LGPL-3.txt")));
}

TEST_F(Readme, ItsPictureIsTheOutputOfScriptsRun) {
  if (built("") != real_path(SOURCE_FOLDER) + "/build/") GTEST_SKIP() << kBuildsElsewhere;
  env["XDG_CACHE_HOME"] = cache_home();
  const char* script = "$0/scripts/run | /usr/bin/python3 $0/scripts/picture.py";
  EXPECT_EQ(run_unguarded({"sh", "-c", script, SOURCE_FOLDER}).out,
            read_file(SOURCE_FOLDER "/docs/verdict.svg"));
}

TEST_F(Readme, EveryLinkLeadsToAFileAndItsHeading) {
  const std::regex link(R"(\]\(([^#)]*)(#[^)]*)?\))");
  Words pages = pages_in("docs/reference");
  for (const char* folder : {".", "docs"})
    std::ranges::copy(pages_in(folder), std::back_inserter(pages));
  for (const std::string& page : pages) {
    const std::string text = *read_file(page);
    for (std::sregex_iterator one(text.begin(), text.end(), link), end; one != end; ++one) {
      const std::string file = one->length(1) == 0 ? page : folder_of(page) + "/" + one->str(1);
      const auto is_meant = [&](const std::string& line) {
        return line.starts_with('#') && letters_and_digits(line) == letters_and_digits(one->str(2));
      };
      EXPECT_TRUE(one->length(2) == 0
                      ? is_present(file)
                      : std::ranges::any_of(split(read_file(file).value_or(""), "\n"), is_meant))
          << page << ": " << one->str();
    }
  }
}

TEST_F(Readme, TheManualIsShort) {
  size_t words = split(*read_file(SOURCE_FOLDER "/README.md"), " \n").size();
  for (const std::string& page : pages_in("docs")) {
    std::istringstream text(*read_file(page));
    words += std::distance(std::istream_iterator<std::string>(text), {});
  }
  EXPECT_LE(words, 11000);
}

TEST_F(Readme, ExplainKnowsEachMessageOfTheIndex) {
  for (const std::string& line : split(*read_file(SOURCE_FOLDER "/docs/errors.md"), "\n")) {
    if (!line.starts_with("| `")) continue;
    EXPECT_THAT(tfguard({"explain", split(line, "`").at(1)}).out, HasSubstr("cause:")) << line;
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
