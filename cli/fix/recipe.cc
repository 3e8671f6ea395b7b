#include "cli/fix/recipe.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/dates.h"

namespace tfguard {
namespace {

struct ClosedRoute : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string gpu_of(const Facts& machine) {
  return machine.driver.devices.empty() ? "this machine"
                                        : "the " + machine.driver.devices.front().name;
}

// The last resorts of a plan, such as a container, are for people to take.
Recipe recipe_from(FixRoute route, const FixTarget& target, const Facts& machine,
                   const Wish& wish) {
  const Plan plan = plan_environment(machine, wish);
  const auto is_beyond_it = [](const Remedy& one) {
    return one.kind() == FixKind::kAdmin ||
           std::holds_alternative<EnterContainer>(one.actions.front());
  };
  if (!plan.build || std::ranges::any_of(plan.remedies, is_beyond_it))
    throw ClosedRoute(
        fmt::format("no build near {} fits {}, its driver and its glibc. For the reasons, run: "
                    "tfguard doctor --want {}",
                    wish.version.text(), gpu_of(machine), shell_quoted(wish.version.text())));
  Recipe recipe{.route = route,
                .build = *plan.build,
                .title = title_of(*plan.build->release),
                .printed = present(machine, plan)};
  for (const Remedy& remedy : plan.remedies) {
    for (const Action& action : remedy.actions) {
      if (const auto* conda = std::get_if<CondaInstall>(&action)) {
        if (recipe.planned_prefix.empty()) recipe.planned_prefix = conda->prefix;
        std::ranges::copy_if(conda->packages, std::back_inserter(recipe.conda),
                             [](const std::string& one) { return one != "uv"; });
        if (conda->libraries && route != FixRoute::kCpu)
          std::ranges::copy(conda->libraries->packages, std::back_inserter(recipe.conda));
      } else if (const auto* pip = std::get_if<PipInstall>(&action)) {
        if (pip->release) {
          recipe.framework.push_back(pip->release->package + "==" + pip->release->version.text());
          recipe.index = split(pip->index, " ");
        }
        for (const Requirement& request : pip->requests) {
          if (request.name.starts_with("nvidia-")) recipe.framework.push_back(request.text());
        }
      } else if (fix_kind(action) == FixKind::kEnvironment &&
                 (route != FixRoute::kCpu || std::holds_alternative<AddToPath>(action))) {
        recipe.variables.push_back(action);
      }
    }
  }
  for (const Requirement& one : target.wish.packages)
    recipe.packages.push_back(one.without_labels().text());
  std::ranges::copy(wish.others, std::back_inserter(recipe.packages));
  return recipe;
}

Version release_meant(const FixTarget& target) {
  const Version near = release_meant_by(target.wish).release();
  return near.known() ? near : version_accepted_by({target.wish.version}).value_or("").release();
}

bool is_tensorflow_1(const FixTarget& target) {
  return target.wish.framework == FrameworkName::kTensorFlow &&
         release_meant(target).major_part() < 2;
}

// 1.14 is the oldest TensorFlow whose CUDA is on conda-forge, and that imports without a driver.
Recipe nearest_release(FixRoute route, const FixTarget& target, const Facts& machine) {
  Wish wish = target.wish;
  const Version meant = release_meant(target);
  const Version oldest = wish.framework == FrameworkName::kTensorFlow
                             ? Version{{1, 14}}
                             : releases_of(wish.framework).front().version.release();
  const std::string_view title = row_of(wish.framework).title;
  if (meant >= oldest) {
    if (!release_meant_by(wish).release().known())
      throw ClosedRoute(fmt::format("tfguard knows no release of {} that matches {}", title,
                                    wish.version.text()));
    return recipe_from(route, target, machine, wish);
  }
  wish.version = requirement(fmt::format("{}=={}.*", row_of(wish.framework).module, oldest.text()));
  if (wish.date.empty()) wish.date = date_of(wish.framework, meant);
  Recipe recipe = recipe_from(route, target, machine, wish);
  recipe.remarks.push_back(
      fmt::format("tfguard builds no {} before {}, so {} moves up. Code that uses a removed or "
                  "private name can then fail",
                  title, oldest.text(), target.wish.version.text()));
  return recipe;
}

void need_python_3(const FixTarget& target) {
  if (target.code.is_for_python_2)
    throw ClosedRoute("the code is for Python 2, and this route needs Python 3");
}

Recipe native(const FixTarget& target) {
  Recipe recipe = nearest_release(FixRoute::kNative, target, target.machine);
  const Release& release = *recipe.build.release;
  if (release.is_nvidias() ||
      (is_tensorflow_1(target) && release.version.release().major_part() != 1))
    throw ClosedRoute(fmt::format("the builds of this {} on PyPI have no working code for {}",
                                  row_of(release.framework).title, gpu_of(target.machine)));
  if (const Version meant = release_meant(target).truncated(2);
      recipe.remarks.empty() && meant != release.version.release().truncated(2))
    recipe.remarks.push_back(fmt::format("version {} does not fit {}, so it and its add-ons move",
                                         meant.text(), gpu_of(target.machine)));
  for (const Detail& remark : recipe.printed.remarks) {
    if (remark.label == "ruled out" && !target.wish.accepts(release))
      recipe.remarks.push_back("not " + remark.text);
  }
  return recipe;
}

Recipe nvidias(const FixTarget& target) {
  need_python_3(target);
  Wish wish = target.wish;
  wish.version = requirement("nvidia-tensorflow==1.15.5+nv22.01");
  wish.python = requirement("python");
  Recipe recipe = recipe_from(FixRoute::kNvidia, target, target.machine, wish);
  if (!recipe.build.release->is_nvidias())
    throw ClosedRoute("NVIDIA has no TensorFlow 1 for " + gpu_of(target.machine));
  return recipe;
}

// Returns the first thing in the code that the redirect lacks, or an empty string.
std::string what_the_redirect_lacks(const Code& code) {
  if (code.modules.contains("keras")) return "the separate Keras";
  for (const std::string& name : code.tensorflow_names) {
    if (name == "load_op_library") return "compiled ops";
    if (name.starts_with("contrib.") &&
        !matches_any("contrib.slim* contrib.layers* contrib.framework* contrib.rnn*", name))
      return "tf." + name;
  }
  return "";
}

Recipe compat(const FixTarget& target) {
  need_python_3(target);
  if (const std::string lack = what_the_redirect_lacks(target.code); !lack.empty())
    throw ClosedRoute("the code uses " + lack + ", which the redirect to TensorFlow 2 lacks");
  // The oldest release with good code for Ampere takes the oldest packages too.
  Wish wish{FrameworkName::kTensorFlow, requirement("tensorflow==2.6.*"),
            requirement("python==3.7"), {},
            target.wish.others,         target.wish.date};
  if (wish.date.empty()) wish.date = date_of(wish.framework, release_meant(target));
  Recipe recipe = recipe_from(FixRoute::kCompat, target, target.machine, wish);
  if (recipe.build.release->version.release().at_least(2, 16))
    throw ClosedRoute(gpu_of(target.machine) +
                      " needs a TensorFlow with Keras 3, which lacks tf.layers");
  recipe.framework.emplace_back("tf-slim==1.1.0");
  std::erase_if(recipe.packages, [](const std::string& one) {
    return matches_any("keras keras=* keras<* keras>* keras~*", one);
  });
  recipe.title += ", behind the names of TensorFlow 1";
  recipe.remarks.emplace_back("the results may differ a little from those of TensorFlow 1");
  return recipe;
}

Recipe on_cpu(const FixTarget& target) {
  Facts machine = target.machine;
  machine.driver = {};
  Recipe recipe = nearest_release(FixRoute::kCpu, target, machine);
  const Release& release = *recipe.build.release;
  const FrameworkRow& row = row_of(release.framework);
  const std::string package = release.package.substr(0, release.package.find_first_of("[-"));
  recipe.framework = {package + "==" + release.version.release().text()};
  recipe.index.clear();
  recipe.variables.emplace_back(SetVariables{{{"CUDA_VISIBLE_DEVICES", "-1"}}});
  recipe.title = fmt::format("{} {} on the CPU", row.title, release.version.release().text());
  recipe.printed = {};
  return recipe;
}

Recipe recipe_for(FixRoute route, const FixTarget& target) {
  if (route == FixRoute::kNative) return native(target);
  if (route == FixRoute::kCpu) return on_cpu(target);
  if (!is_tensorflow_1(target)) throw ClosedRoute("it is only for TensorFlow 1");
  return route == FixRoute::kNvidia ? nvidias(target) : compat(target);
}

}  // namespace

Routes routes_for(const FixTarget& target, FixRoute wanted) {
  Routes routes;
  for (const FixRoute route :
       {FixRoute::kNative, FixRoute::kNvidia, FixRoute::kCompat, FixRoute::kCpu}) {
    const bool is_detour = route == FixRoute::kNvidia || route == FixRoute::kCompat;
    if (wanted == FixRoute::kAuto ? is_detour && !is_tensorflow_1(target) : route != wanted)
      continue;
    try {
      routes.open.push_back(recipe_for(route, target));
      // If the framework's own build fails, so would the others.
      if (route == FixRoute::kNative) break;
    } catch (const ClosedRoute& closed) {
      routes.closed.emplace_back(route, closed.what());
    }
  }
  return routes;
}

}  // namespace tfguard
