// Plans for every build on every machine that the tables describe. The judge here does not use the
// rules or the fixes' effects: it reads the plan's lines, as a user would, and looks up the result.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <pthread.h>

#include <random>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/gpu_models.h"
#include "forensics/plan/builds.h"
#include "forensics/present/presentation.h"

namespace tfguard::test {
namespace {

struct Machine {
  Version capability;
  Version driver_cuda;
  Version glibc;

  int gpu() const { return capability.major_part() * 10 + capability.minor_part(); }
};

std::vector<Version> all_drivers() {
  std::set<Version> cudas;
  for (int series = 367; series < 1000; ++series) cudas.insert(cuda_of_driver({{series}}));
  return {cudas.begin(), cudas.end()};
}

// Each glibc that some build needs, from that of CentOS 7 on.
std::vector<Version> all_glibcs() {
  std::set<Version> glibcs;
  for (const FrameworkRow& framework : kFrameworks) {
    for (const Release& release : releases_of(framework.name))
      glibcs.insert(std::max(release.glibc, {{2, 17}}));
  }
  return {glibcs.begin(), glibcs.end()};
}

bool code_runs(const GpuCode& code, const Version& built_with, const Machine& machine) {
  if (code.empty() || code.is_native_on(machine.gpu())) return true;
  return code.can_be_compiled_for(machine.gpu()) &&
         (machine.gpu() < 80 || built_with.at_least(11, 0)) &&
         first_cuda_for_ptx(code.ptx_version) <= machine.driver_cuda;
}

bool works(const Release& release, const LibrarySet& set, const Machine& machine) {
  const Generation generation = generation_of(machine.gpu());
  const auto is_usable = [&](const LibraryBuild& library) {
    const Version& first =
        library.family == Family::kCublas ? generation.first_cublas : generation.first_cudnn;
    return code_runs(library.code, set.cuda, machine) &&
           (library.code.empty() || library.code.is_native_on(machine.gpu()) ||
            library.version >= first);
  };
  return machine.driver_cuda >= generation.first_cuda &&
         driver_runs(machine.driver_cuda, release.cuda) && machine.glibc >= release.glibc &&
         std::ranges::all_of(set.libraries, is_usable) &&
         std::ranges::all_of(release.code, [&](const GpuCode& code) {
           return code_runs(code, release.cuda, machine);
         });
}

struct Stack {
  const Release* release = nullptr;
  LibrarySet libraries;
  Machine machine;
};

// pip and conda take the newest library that a line allows.
void install_libraries(const std::string& line, Stack& stack) {
  const auto is_named = [&](const std::string& package) { return has_any(line, {package}); };
  for (const LibrarySet& set : libraries_for(*stack.release, stack.machine.glibc)) {
    if (std::ranges::all_of(set.packages, is_named) &&
        std::ranges::all_of(set.limits, is_named, &Requirement::text))
      stack.libraries = set;
  }
}

void follow(const std::string& line, FrameworkName framework, Stack& stack) {
  for (const Release& release : releases_of(framework)) {
    if (!has_any(line, {release.version.text()}) && !release.is_nvidias()) continue;
    const std::string request = shell_quoted(release.package + "==" + release.version.text());
    const bool is_image = release.is_nvidias() && line.ends_with(release.image);
    if (!is_image && !has_any(line + " ", {" " + request + " "})) continue;
    stack.release = &release;
    if (is_image) stack.machine.glibc = {{3}};
  }
  if (has_any(line, {"docker://ubuntu"})) stack.machine.glibc = {{3}};
  if (has_any(line, {"cuda-drivers"})) {
    const Version series = version_after(line, "cuda-drivers-");
    stack.machine.driver_cuda = series.known() ? cuda_of_driver(series) : cuda_of_driver({{999}});
  }
}

Stack after(const PrintedPlan& plan, FrameworkName framework, Stack stack) {
  for (const Fix& step : plan.steps) follow(step.text, framework, stack);
  for (const Fix& step : plan.steps) {
    if (step.kind != FixKind::kInstall || !stack.release ||
        has_any(step.text, {"docker://ubuntu", "--format=freeze"}))
      continue;
    if (!has_any(step.text, {"--no-deps"})) {
      install_libraries(step.text, stack);
      continue;
    }
    for (LibraryBuild& library : stack.libraries.libraries) {
      for (const WheelChoice& choice :
           wheels_for(*stack.release, library.family, stack.machine.glibc)) {
        if (step.text.ends_with(shell_quoted(choice.request.text()))) library = choice.build;
      }
    }
  }
  return stack;
}

bool anything_fits(FrameworkName framework, Machine machine) {
  machine.driver_cuda = std::max(machine.driver_cuda, generation_of(machine.gpu()).last_cuda);
  return std::ranges::any_of(releases_of(framework), [&](const Release& release) {
    return release.flaw.empty() &&
           std::ranges::any_of(libraries_for(release, machine.glibc),
                               [&](const LibrarySet& set) { return works(release, set, machine); });
  });
}

void expect_cure(const PrintedPlan& plan, FrameworkName framework, const Stack& before) {
  const std::string text = as_text(plan_lines(plan));
  if (plan.steps.empty()) {
    EXPECT_THAT(text, testing::HasSubstr("nothing fits"));
    EXPECT_FALSE(anything_fits(framework, before.machine)) << text;
    return;
  }
  const Stack stack = after(plan, framework, before);
  EXPECT_TRUE(plan.is_verified) << text;
  EXPECT_TRUE(stack.release && works(*stack.release, stack.libraries, stack.machine)) << text;
  EXPECT_FALSE(has_any(text, {"ldd -r", "pip index", "pyindex", ". find "})) << text;
}

Facts facts_of(const Machine& machine) {
  Facts facts;
  facts.process.glibc = machine.glibc;
  facts.process.command = {"python"};
  facts.driver = {machine.driver_cuda, {{"GPU", machine.capability}}};
  facts.prediction.emplace().is_gpu_named = true;
  return facts;
}

std::string described(const Release& release, const Machine& machine) {
  return fmt::format("{} {} on {}, a driver for {}, glibc {}", name_of(release.framework),
                     release.version.text(), machine.capability.text(), machine.driver_cuda.text(),
                     machine.glibc.text());
}

void expect_installed_release_to_be_cured(const Release& release, const Machine& machine) {
  SCOPED_TRACE(described(release, machine));
  const std::vector<LibrarySet> sets = libraries_for(release, machine.glibc);
  const Stack stack{&release, sets.empty() ? LibrarySet() : sets.front(), machine};
  Facts facts = facts_of(machine);
  for (const Action& action :
       install_in_new_environment(facts, {&release, stack.libraries, release.newest_python})
           .actions)
    apply(action, facts);
  const Presentation all = present(facts, diagnose(facts));
  const bool has_error = all.has_error();
  EXPECT_EQ(has_error, !works(release, stack.libraries, machine));
  if (has_error) expect_cure(all.plan.value(), release.framework, stack);
}

void expect_wish_to_be_met(const Release& release, const Machine& machine) {
  SCOPED_TRACE("wanted: " + described(release, machine));
  const Wish wish{release.framework,
                  requirements_in("framework==" + release.version.text()).front()};
  const Facts facts = facts_of(machine);
  expect_cure(present(facts, plan_environment(facts, wish)), release.framework,
              {nullptr, {}, machine});
}

void expect_cure_on_every_machine(const Release& release, const Version& capability) {
  const Generation generation = generation_of(Machine{capability, {}, {}}.gpu());
  static const std::vector<Version> kDrivers = all_drivers();
  static const std::vector<Version> kGlibcs = all_glibcs();
  for (const Version& driver : kDrivers) {
    if (driver < generation.first_cuda || driver > generation.last_cuda) continue;
    for (const Version& glibc : kGlibcs)
      expect_installed_release_to_be_cured(release, {capability, driver, glibc});
  }
}

// By default each series meets each GPU, with a driver and a glibc that are drawn at random.
// ALL_PLANS=1 tries every combination of the four in which the driver supports the GPU.
void* expect_cures_for(void* framework) {
  const std::vector<Version> drivers = all_drivers();
  const std::vector<Version> glibcs = all_glibcs();
  const bool tries_all = std::getenv("ALL_PLANS") != nullptr;
  std::mt19937 random(16);
  for (const Release& release : releases_of(*static_cast<FrameworkName*>(framework))) {
    if (!release.is_last_patch) continue;
    for (const auto& [capability, models] : kGpuModels) {
      const Machine drawn{Version::parse(capability), drivers[random() % drivers.size()],
                          glibcs[random() % glibcs.size()]};
      (random() % 4 == 0 ? expect_wish_to_be_met : expect_installed_release_to_be_cured)(release,
                                                                                         drawn);
      if (tries_all) expect_cure_on_every_machine(release, drawn.capability);
      if (testing::Test::HasFailure()) return nullptr;
    }
  }
  return nullptr;
}

std::vector<FrameworkName> all_frameworks() {
  std::vector<FrameworkName> all;
  std::ranges::transform(kFrameworks, std::back_inserter(all), &FrameworkRow::name);
  return all;
}

class Plans : public testing::TestWithParam<FrameworkName> {};

// The shim plans on a stack of its own, of 1 MiB. The planner must leave most of that free.
TEST_P(Plans, LeaveNoErrorOrSayThatNothingFits) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  ASSERT_EQ(pthread_attr_setstacksize(&small, 64 << 10), 0);
  pthread_t thread{};
  FrameworkName framework = GetParam();
  ASSERT_EQ(pthread_create(&thread, &small, expect_cures_for, &framework), 0);
  pthread_join(thread, nullptr);
}

INSTANTIATE_TEST_SUITE_P(Of, Plans, testing::ValuesIn(all_frameworks()),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace tfguard::test
