// Ranks the builds by what they would cost the user, and tries them in that order.

#include <algorithm>
#include <cstdlib>
#include <span>

#include "forensics/knowledge/dates.h"
#include "forensics/plan/builds.h"

namespace tfguard {
namespace {

// What a build would cost the user, the worst first.
struct Drawbacks {
  bool is_unwanted = false;
  bool changes_major_version = false;
  bool is_image = false;
  bool changes_maker = false;
  int broken_limits = 0;  // Of the user's limits on other packages.
  bool changes_keras = false;
  bool is_older = false;
  bool changes_python = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): it sees the compiler's own comparison with 0.
  auto operator<=>(const Drawbacks&) const = default;
};

struct Candidate {
  const Release* release;
  Version python;
  Drawbacks drawbacks;
  std::array<int, 3> distance;
};

bool is_installed(const Facts& setup, const Release& release) {
  const std::optional<Framework>& now = setup.framework;
  return now && now->cuda == release.cuda && now->version.release() == release.version.release() &&
         (!release.is_nvidias() || now->version == release.version);
}

// The user's limits on other packages were made for the release that they asked for.
bool keeps_limits(const Wish& wish, const Release& release) {
  return wish.accepts(release) && !release.is_nvidias();
}

// The newest Python of a release often lacks wheels for the other packages of its time.
Version python_for(const Release& release, const Version& now, const Wish& wish) {
  if (now.known()) return std::clamp(now, release.oldest_python, release.newest_python);
  std::vector<Version> offered;
  for (int minor = release.newest_python.minor_part(); minor >= 6; --minor) {
    if (release.runs_on({{3, minor}})) offered.push_back({{3, minor}});
  }
  if (offered.size() > 1) std::swap(offered[0], offered[1]);
  if (release.runs_on({{2, 7}})) offered.push_back({{2, 7}});
  const auto flaws = [&](const Version& python) {
    const auto lacks_wheel = [&](const Requirement& one) { return !has_wheel(one, python); };
    return std::pair(
        !wish.python.accepts(python.text()),
        keeps_limits(wish, release) ? std::ranges::count_if(wish.packages, lacks_wheel) : 0);
  };
  return offered.empty() ? release.newest_python : std::ranges::min(offered, {}, flaws);
}

// Among equals, a build that was read from its own files comes first, unless the user named
// another.
std::array<int, 3> distance_to(const Release& release, const PackageVersion& near) {
  // A build that does not say its version is most often a recent one from source.
  const Version& from =
      near.release().known()
          ? near.release()
          : std::ranges::max_element(releases_of(release.framework), {}, &Release::version)
                ->version.release();
  const Version& to = release.version.release();
  const int steps =
      (to.major_part() - from.major_part()) * 100 + to.minor_part() - from.minor_part();
  const int doubt = to == from && near.label() == release.version.label() ? 0
                    : release.unverified.empty()                          ? 1
                                                                          : 2;

  return {doubt, std::abs(steps), steps == 0 ? std::abs(to.part(2) - from.part(2)) : -to.part(2)};
}

std::vector<Candidate> nearest_first(const Facts& setup, const PackageVersion& near,
                                     const std::optional<Wish>& wish) {
  const Version& from = near.release();
  const bool is_from_nvidia = near.label().starts_with("+nv");
  const Version python_now = setup.framework ? setup.framework->environment.python : Version();
  const Wish asked = wish ? *wish : Wish{setup.framework->name};
  std::vector<Candidate> candidates;
  for (const Release& release : releases_of(asked.framework)) {
    const Version& to = release.version.release();
    const bool is_wanted = wish ? wish->accepts(release) : to == from;
    if (!release.is_last_patch && !is_wanted) continue;
    const Version python = python_for(release, python_now, asked);
    const bool may_be_any = wish && is_wanted;
    Drawbacks drawbacks{
        .is_unwanted = wish && !is_wanted,
        .changes_major_version = to.major_part() != from.major_part(),
        .changes_maker = is_from_nvidia != release.is_nvidias() &&
                         (is_from_nvidia || is_wanted || to.truncated(2) == from.truncated(2)),
        .broken_limits = may_be_any ? count_conflicts(release, asked.packages) : 0,
        .changes_keras = !may_be_any && brings_keras_3(release.framework, to) &&
                         !brings_keras_3(release.framework, from),
        .is_older = !may_be_any && to < (release.is_nvidias() ? from : from.truncated(2)),
        .changes_python =
            python_now.known() ? python != python_now : !asked.python.accepts(python.text())};
    if (release.supply != Supply::kContainer)
      candidates.push_back({&release, python, drawbacks, distance_to(release, near)});
    drawbacks.is_image = true;
    if (release.is_nvidias())
      candidates.push_back({&release, python, drawbacks, distance_to(release, near)});
  }
  std::ranges::stable_sort(
      candidates, {}, [](const Candidate& one) { return std::tie(one.drawbacks, one.distance); });
  return candidates;
}

// Returns whether the job would start slowly, or could meet a known defect.
bool has_blemish(const Repair& repair) {
  const auto is_compiled = [&](const GpuCode& code) {
    return !code.is_generated && must_be_compiled(*repair.setup, code);
  };
  return std::ranges::any_of(repair.setup->gpu_code, is_compiled) ||
         std::ranges::count(*repair.faults, Id::kKnownDefect, &Problem::id) != 0;
}

bool has_failing_xla(const Release& release, const Facts& setup) {
  return std::ranges::any_of(setup.driver.devices, [&](const Device& device) {
    return has_xla_defect(release.framework, release.cuda, architecture_of(device));
  });
}

// Returns a GPU on which the build's own code cannot run, or null. No remedy cures that.
const Device* device_without_code(const Release& release, const Facts& setup) {
  Facts alone;
  Framework& framework = alone.framework.emplace();
  framework.name = release.framework;
  framework.cuda = release.cuda;
  framework.kernel_files = {""};  // The tables' code has no path.
  for (const Device& device : setup.driver.devices) {
    const int gpu = architecture_of(device);
    for (const GpuCode& code : release.code) {
      if (!code.is_native_on(gpu) && fit_of(alone, code, gpu) > Fit::kCompiled) return &device;
    }
  }
  return nullptr;
}

class Chooser {
 public:
  Chooser(const Repair& unchanged, const BuildSearch& search)
      : setup_(*unchanged.setup), unchanged_(unchanged), search_(search) {}

  // Returns why the candidate does not fit, or nullopt if it does.
  std::optional<RuledOut> consider(const Candidate& candidate) {
    using enum RuledOut::Reason;
    const Release& release = *candidate.release;
    const std::optional<Wish>& wish = search_.wish;
    const bool is_asked_for = wish && !wish->version.bounds.empty() && wish->accepts(release);
    if (!release.flaw.empty()) return RuledOut{&release, kFlaw};
    if (!is_asked_for && has_failing_xla(release, setup_)) return RuledOut{&release, kFailingXla};
    for (const Problem& fault : *unchanged_.faults) {
      if (fault.orphaned_add_on && !companion_for(*fault.orphaned_add_on, release.version))
        return RuledOut{&release, kOrphansAddOn, *fault.orphaned_add_on};
    }
    if (const Device* device = device_without_code(release, setup_))
      return RuledOut{&release, kNoCode, device->compute_capability.text()};
    RuledOut verdict{&release, kNoLibraries};
    bool fits = false;
    for (const LibrarySet& set : libraries_for(release, setup_.process.glibc)) {
      const Build build = wish ? build_for(*wish, release, set, candidate.python)
                               : Build{&release, set, candidate.python, installed_companions()};
      for (const Remedy& remedy : ways_to_install(build, candidate.drawbacks.is_image)) {
        if (!try_install(build, remedy, verdict)) continue;
        fits = true;
        if (is_flawless) return std::nullopt;
        break;
      }
    }
    return fits ? std::nullopt : std::optional(verdict);
  }

  BuildChoice choice;
  bool is_flawless = false;

 private:
  Build build_for(const Wish& wish, const Release& release, const LibrarySet& libraries,
                  const Version& python) const {
    Build build{&release, libraries, python, {}, wish.others, wish.date};
    for (const Requirement& one : wish.packages) {
      if (one.name == "keras" && !keeps_limits(wish, release) &&
          release.version.release().major_part() != 1)
        continue;
      // A label such as +cu110 exists only on the index of a build with that label.
      build.packages.push_back(has_wheel(one, python) ? one.without_labels()
                                                      : Requirement{one.name, {}, ""});
    }
    if (build.as_of.empty()) build.as_of = date_of(wish.framework, search_.near.release());
    if (!build.as_of.empty()) build.as_of = std::max(build.as_of, first_wheels_for(python));
    return build;
  }

  std::vector<Requirement> installed_companions() const {
    std::vector<Requirement> companions;
    if (!setup_.packages) return companions;
    for (const Package& package : setup_.packages->installed) {
      const bool is_bound =
          package.cuda.known() || std::ranges::any_of(package.requirements, [](const auto& one) {
            return !one.bounds.empty();
          });
      if (is_bound && is_companion(package.name, setup_.framework->name))
        companions.push_back({package.name, {}, ""});
    }
    return companions;
  }

  Remedies ways_to_install(const Build& build, bool is_image) const {
    if (is_image) return {{{EnterContainer{*build.release}}}};
    Remedies ways;
    if (std::optional<Remedy> in_place =
            is_installed(setup_, *build.release) ? std::nullopt : install_in_place(setup_, build))
      ways.push_back(std::move(*in_place));
    ways.push_back(install_in_new_environment(setup_, build));
    return ways;
  }

  bool try_install(const Build& build, const Remedy& remedy, RuledOut& verdict) {
    Repair start = unchanged_;
    if (start.apply(remedy)) return false;
    RepairResult result = complete(start, search_.last_resorts);
    if (!result.repair) {
      verdict = {build.release, RuledOut::Reason::kBlocked, "", result.blocker};
      return false;
    }
    // A later install would only replace a library that the build has just brought.
    const auto replaces_it = [&](const Change& change) {
      const auto* conda = std::get_if<CondaInstall>(&change.remedy.actions.front());
      return build.release->supply == Supply::kWheels ? change.remedy.kind() == FixKind::kInstall
                                                      : conda && conda->is_in_place;
    };
    const bool installs_once =
        std::ranges::none_of(std::span(result.repair->changes).subspan(1), replaces_it);
    const bool is_better = installs_once && !has_blemish(*result.repair);
    const bool is_shorter = choice.build.release == build.release &&
                            result.repair->changes.size() < choice.repair->changes.size();
    if (choice.repair && !is_better && !is_shorter) return true;
    choice.repair = std::move(result.repair);
    choice.build = build;
    is_flawless = is_better;
    return true;
  }

  const Facts& setup_;
  const Repair& unchanged_;
  const BuildSearch& search_;
};

}  // namespace

BuildChoice choose_build(const Repair& unchanged, const BuildSearch& search) {
  const Facts& setup = *unchanged.setup;
  Chooser chooser(unchanged, search);
  std::vector<RuledOut>& ruled_out = chooser.choice.ruled_out;
  const std::vector<Candidate> candidates = nearest_first(setup, search.near, search.wish);
  const Candidate* first_fit = nullptr;
  for (const Candidate& candidate : candidates) {
    // A flawless build is worth a later release, but no further drawback.
    if (chooser.is_flawless || (first_fit && candidate.drawbacks != first_fit->drawbacks)) break;
    if (!search.may_keep_release && is_installed(setup, *candidate.release)) continue;
    const std::optional<RuledOut> verdict = chooser.consider(candidate);
    if (first_fit) continue;
    if (!verdict) first_fit = &candidate;
    if (verdict && std::ranges::count(ruled_out, candidate.release, &RuledOut::release) == 0)
      ruled_out.push_back(*verdict);
  }
  return std::move(chooser.choice);
}

}  // namespace tfguard
