#include "cli/fix/proof.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/doctor/python_source.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/modules.h"

namespace tfguard {
namespace {

using enum Check::Result;
using Strings = std::vector<std::string>;

constexpr const char* kProofScript =
#include "cli/fix/proof_script.inc"
    ;

ToolEnd run_inside(const Trial& trial, const Strings& command) {
  Strings words = {"sh", "-c", trial.activation + "exec \"$@\"", "sh"};
  words.insert(words.end(), command.begin(), command.end());
  return trial.shop.run(words);
}

// Returns the reason for each line of Python that fails.
std::map<std::string, std::string> failures_of(const Trial& trial, const Strings& lines) {
  trial.shop.write("proof/lines.txt", fmt::format("{}\n", fmt::join(lines, "\n")));
  const ToolEnd end =
      run_inside(trial, {"python", "-B", "proof/proof.py", "lines", "proof/lines.txt"});
  std::map<std::string, std::string> failures;
  std::string latest = lines.front();
  for (const std::string& line : split(end.output, "\n")) {
    const Strings parts = split(line, "\t");
    if (parts.size() == 2 && parts[0] == "trying") latest = parts[1];
    if (parts.size() == 2 && parts[0] == "failed") failures[latest] = parts[1];
  }
  if (!end.is_success) failures[latest] = "Python crashed";
  return failures;
}

// An older release may still have a name, and a newer one may work with the other packages.
void mend(const Trial& trial, Installer& installer, const std::string& module, const Strings& lines,
          const std::string& reason) {
  const std::string package = package_with(module);
  if (package.empty()) return;
  trial.shop.begin("trying other releases of " + package);
  for (const int years : {0, -1, 1, -2, 2, -3, 3, 5}) {
    if (installer.try_other_release(package, years) && failures_of(trial, lines).empty())
      return installer.note_move(package, reason);
  }
  installer.try_other_release(package, 0);
}

Check check_imports(const Trial& trial, Installer& installer) {
  const Code& code = trial.target.code;
  const std::string framework(row_of(trial.target.wish.framework).module);
  Strings lines = {"import " + framework};
  std::map<std::string, Strings> by_module;
  for (const auto& [statement, file] : code.imports) {
    if (statement != lines.front()) lines.push_back(statement);
    by_module[top_module_of(statement)].push_back(statement);
  }
  auto failures = failures_of(trial, lines);
  if (failures.contains(lines.front()))
    return {"imports", kFailed, {lines.front() + ": " + failures[lines.front()]}, true};
  std::set<std::string> tried;
  for (const auto& [statement, reason] : failures) {
    const std::string module = top_module_of(statement);
    if (module != framework && tried.insert(module).second)
      mend(trial, installer, module, by_module[module], reason);
  }
  if (!tried.empty()) failures = failures_of(trial, lines);

  Check check{"imports", failures.empty() ? kPassed : kFailed, {}};
  for (const auto& [statement, reason] : failures) {
    const auto user = code.imports.find(statement);
    check.details.push_back(fmt::format(
        "{}{}: {}", user == code.imports.end() ? "" : user->second + " has ", statement, reason));
    check.blames_framework |= top_module_of(statement) == framework;
  }
  if (failures.empty())
    check.details = {code.imports.empty()
                         ? "only " + framework + ", because tfguard has not seen the job's code"
                         : counted(code.imports.size(), "import") + " of the job's files"};
  return check;
}

// A name fails only when the job reaches it. Without the redirect, one that is absent often stands
// in a branch for another release.
void check_names(const Trial& trial, Check& check) {
  const Code& code = trial.target.code;
  if (!code.is_for_python_2 && !code.python_2_files.empty())
    check.details.push_back(
        fmt::format("but these files are for Python 2: {}", fmt::join(code.python_2_files, ", ")));
  if (!code.flag_parsers.empty())
    check.details.push_back(
        fmt::format("but TensorFlow 1.5 removed FLAGS._parse_flags. Delete its call from {}",
                    fmt::join(code.flag_parsers, ", ")));
  Strings lines;
  for (const std::string& name : code.tensorflow_names) {
    if (!name.empty() && !name.ends_with('.') && !name.ends_with('*') && !has_any(name, {"FLAGS."}))
      lines.push_back("import tensorflow as tf; tf." + name);
  }
  if (lines.empty() || check.blames_framework ||
      trial.target.wish.framework != FrameworkName::kTensorFlow)
    return;
  Strings absent;
  for (const auto& [line, reason] : failures_of(trial, lines))
    absent.push_back(line.substr(line.rfind(' ') + 1));
  if (absent.empty()) return;
  check.details.push_back(fmt::format("this TensorFlow lacks {}", fmt::join(absent, ", ")));
  if (trial.recipe.route == FixRoute::kCompat) check = {check.name, kFailed, check.details, true};
}

Check check_with_doctor(const Trial& trial) {
  Strings command = {this_executable(), "doctor", trial.shop.prefix()};
  const Facts& machine = trial.target.machine;
  if (!machine.driver.devices.empty() && trial.recipe.route != FixRoute::kCpu) {
    command.insert(command.end(),
                   {"--gpu", machine.driver.devices.front().compute_capability.text()});
    if (const auto driver = first_driver_for(machine.driver.cuda);
        driver && machine.driver.cuda.known())
      command.insert(command.end(), {"--driver", std::to_string(*driver)});
  }
  if (machine.process.glibc.known())
    command.insert(command.end(), {"--glibc", machine.process.glibc.text()});
  const ToolEnd end = run_inside(trial, command);
  Check check{"doctor", end.is_success ? kPassed : kFailed, {}, !end.is_success};
  for (const std::string& line : split(end.output, "\n")) {
    if (line.starts_with("error ") || line.starts_with("tfguard: ")) check.details.push_back(line);
  }
  return check;
}

Check check_on_gpu(const Trial& trial) {
  if (trial.recipe.route == FixRoute::kCpu) return {"gpu", kNotRun, {"this route uses no GPU"}};
  const std::vector<Device> here = describe_target({}).driver.devices;
  const std::vector<Device>& planned = trial.target.machine.driver.devices;
  if (here.empty() || planned.empty() ||
      here.front().compute_capability != planned.front().compute_capability)
    return {"gpu",
            kNotRun,
            {fmt::format("this machine has {}. Run the same command again on the job's node",
                         here.empty() ? "no GPU" : "another GPU")}};
  const ToolEnd end = run_inside(
      trial, {"env", "LD_PRELOAD=" + trial.shim, "TFGUARD_DIR=" + trial.shop.folder() + "/proof",
              "TFGUARD_FAIL_ON=error", "NVIDIA_TF32_OVERRIDE=0", "python", "-B", "proof/proof.py",
              std::string(row_of(trial.target.wish.framework).id)});
  Check check{"gpu", end.is_success ? kPassed : kFailed, {}, !end.is_success};
  for (const std::string& line : split(end.output, "\n")) {
    if (line.starts_with("compared\t")) check.details.push_back(line.substr(line.find('\t') + 1));
    if (line.starts_with("[tfguard] error") && std::ranges::count(check.details, line) == 0)
      check.details.push_back(line);
  }
  if (check.details.empty()) check.details = {reason_in(end.output)};
  return check;
}

}  // namespace

std::vector<Check> prove(const Trial& trial, Installer& installer) {
  trial.shop.write("proof/proof.py", kProofScript);
  trial.shop.begin("testing the job's imports");
  Check imports = check_imports(trial, installer);
  check_names(trial, imports);
  trial.shop.begin("testing the libraries and the GPU");
  return {check_with_doctor(trial), imports, check_on_gpu(trial)};
}

}  // namespace tfguard
