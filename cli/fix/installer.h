// Builds a recipe's environment. uv and conda read and resolve each of the job's requirements.
#pragma once

#include "cli/fix/recipe.h"
#include "cli/fix/workshop.h"
#include "loader/frameworks/packages.h"

namespace tfguard {

class Installer {
 public:
  // A requirement that could not stay as it was.
  struct Move {
    std::string wanted;
    std::string got;  // Empty if it is left out.
    std::string reason;
  };

  Installer(Workshop& shop, const Recipe& recipe, const FixTarget& target)
      : shop_(shop), recipe_(recipe), target_(target) {}

  // Each keeps what an earlier run has finished, and throws a StepFailure.
  void install_python(const std::string& conda);
  void install_condas_packages(const std::string& conda);
  void install_framework();
  void install_packages();
  void apply_constraints();

  // Takes the package as it was that many years after the code's date. Returns whether it changed.
  bool try_other_release(const std::string& package, int years);
  void note_move(const std::string& package, const std::string& reason);

  const std::vector<Move>& moves() const { return moves_; }
  // Returns a line for each package, such as numpy==1.16.4.
  std::vector<std::string> frozen() const;

 private:
  ToolEnd install(const std::vector<std::string>& arguments, const std::string& as_of) const;
  ToolEnd install_near(const std::vector<std::string>& arguments, const std::string& date) const;
  std::vector<Distribution> distributions(bool from_conda) const;
  std::string installed(const std::string& package) const;
  bool imports_package(const std::string& name) const;
  void install_all(const std::vector<std::string>& lines);
  void install_or_move(const std::string& line);

  Workshop& shop_;
  const Recipe& recipe_;
  const FixTarget& target_;
  std::string uv_;                     // Empty for Python 2, which uv does not serve.
  std::vector<std::string> kept_;      // What later installs must not break.
  std::vector<std::string> for_pypi_;  // Entries for conda that conda-forge lacks.
  std::vector<Move> moves_;
};

}  // namespace tfguard
