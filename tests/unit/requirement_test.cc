// Requirements as pip reads them.
#include "loader/frameworks/requirement.h"

#include <random>

#include "base/text.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

TEST(Requirements, BoundsAreComparedAsPipDoes) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"numpy (>=1.16, <2)", "1.26.4", true},       {"numpy>=1.16,<2", "2.0.0", false},
      {"tensorflow==1.14", "1.14.0", true},         {"tensorflow==1.15", "1.15.5", false},
      {"tensorflow==1.15.*", "1.15.5", true},       {"numpy~=1.19.2", "1.19.5", true},
      {"numpy~=1.19.2", "1.20.0", false},           {"keras~=2.6", "2.15.0", true},
      {"protobuf!=4.21.0", "4.21.0", false},        {"torch==2.5.1", "2.5.1+cu118", true},
      {"torch==2.5.1+cu121", "2.5.1+cu118", false}, {"jax[cuda12]>0.4.9", "0.4.10", true}};
  for (const auto& [text, version, is_accepted] : cases)
    EXPECT_EQ(Requirement::parse(text).value().accepts(version), is_accepted)
        << text << " " << version;
  for (const char* text : {"", "numpy=>1", "numpy==new", "-e .", "./folder"})
    EXPECT_FALSE(Requirement::parse(text)) << text;
}

TEST(Requirements, MarkersAreJudgedForLinuxAndTheGivenPython) {
  const std::pair<const char*, bool> cases[] = {
      {"python_version < '3.9'", true},
      {"python_version >= \"3.10\"", false},
      {"platform_system == 'Linux' and platform_machine == 'x86_64'", true},
      {"sys_platform == 'darwin' or (sys_platform != 'win32' and python_version > '3.6')", true},
      {"sys_platform == 'darwin' and platform_machine == 'arm64'", false},
      {"extra == 'and-cuda'", false}};
  for (const auto& [marker, applies] : cases)
    EXPECT_EQ(Requirement::parse(std::string("numpy; ") + marker).value().applies({{3, 8}}),
              applies)
        << marker;
}

TEST(Requirements, SeveralAreJoinedUnlessTheyContradictEachOther) {
  EXPECT_EQ(tightest(requirements_in("protobuf>=3.6.1 protobuf<3.21 protobuf<5,>=3.9")).text(),
            "protobuf>=3.9,<3.21");
  EXPECT_EQ(tightest(requirements_in("numpy==1.16.4 numpy<1.17")).text(), "numpy==1.16.4");
  EXPECT_EQ(tightest(requirements_in("numpy>1.21.0 numpy<1.24")).text(), "numpy>1.21.0,<1.24");
  EXPECT_FALSE(version_accepted_by(requirements_in("protobuf>=4 protobuf<3.21")));
}

// The parts come from small sets, so that many versions are equal or nearly so.
class RandomRequirements : public JobTest {
 protected:
  std::string one_of(const Words& choices) { return choices[random_() % choices.size()]; }

  std::string release() {
    return one_of({"", "", "", "", "", "", "1!", "v"}) + one_of({"1", "1", "2"}) +
           one_of({"", ".0", ".2", ".2.0", ".2.1", ".10", ".02"});
  }

  std::string public_version() {
    return release() + one_of({"", "", "", "", "a1", "rc1", "-RC.2", "b"}) +
           one_of({"", "", "", "", ".post1", "-2"}) + one_of({"", "", "", "", "", ".dev0", "dev3"});
  }

  std::string version() {
    return public_version() + one_of({"", "", "", "+cu118", "+nv22.1", "+nv22-01", "+7"});
  }

  std::string bound() {
    const std::string comparison = one_of({"==", "!=", "<=", ">=", "<", ">", "~="});
    // packaging 23 misreads other spellings after this one.
    if (comparison == "~=") return comparison + release() + one_of({"", "", "rc1", ".post1"});
    if (comparison != "==" && comparison != "!=") return comparison + public_version();
    return comparison +
           (random_() % 3 == 0 ? one_of({"1", "1.0", "1.2", "2.2.0"}) + ".*" : version());
  }

 private:
  std::mt19937 random_{23};
};

TEST_F(RandomRequirements, AgreeWithPipsPackaging) {
  std::string questions;
  Words answers;
  for (int i = 0; i < 4000; ++i) {
    const std::string text = "a" + bound() + (i % 3 == 0 ? "," + bound() : "");
    const PackageVersion first = version();
    const PackageVersion second = version();
    const std::optional<Requirement> parsed = Requirement::parse(text);
    const std::string question = text + " " + first.text() + " " + second.text();
    questions += question + "\n";
    answers.push_back(question +
                      (first < second    ? " below"
                       : first == second ? " same"
                                         : " above") +
                      (!parsed                  ? " invalid"
                       : parsed->accepts(first) ? " accepted"
                                                : " refused"));
  }
  write("questions", questions);
  const Outcome pip = run_unguarded({"/usr/bin/python3", "-c", R"(
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version
for line in open("questions"):
    text, first, second = line.split()
    first, second = Version(first), Version(second)
    try:
        verdict = "accepted" if Requirement(text).specifier.contains(first, True) else "refused"
    except InvalidRequirement:
        verdict = "invalid"
    print(line.strip(), "below" if first < second else "same" if first == second else "above", verdict)
)"});
  const Words expected = split(trimmed(pip.out), "\n");
  ASSERT_EQ(expected.size(), answers.size()) << pip.err;
  for (size_t i = 0; i < answers.size(); ++i) EXPECT_EQ(answers[i], expected[i]);
}

TEST_F(RandomRequirements, JoinedOnesAcceptJustWhatEachOfThemAccepts) {
  int joined = 0;
  for (int i = 0; i < 2000; ++i) {
    std::vector<Requirement> all;
    while (all.size() < 3) {
      if (const auto parsed = Requirement::parse("a" + bound())) all.push_back(*parsed);
    }
    if (!version_accepted_by(all)) continue;
    ++joined;
    const Requirement one = requirement(tightest(all).text());
    for (int j = 0; j < 20; ++j) {
      const PackageVersion tried = release();
      ASSERT_EQ(one.accepts(tried),
                std::ranges::all_of(all, [&](const auto& part) { return part.accepts(tried); }))
          << tried.text() << " in " << one.text() << " from " << all[0].text() << " "
          << all[1].text() << " " << all[2].text();
    }
  }
  EXPECT_GT(joined, 100);
}

}  // namespace
}  // namespace tfguard::test
