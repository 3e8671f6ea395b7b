#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/replay/reference.h"
#include "cli/replay/rerun.h"
#include "forensics/knowledge/status.h"
#include "forensics/present/finding.h"
#include "forensics/rules/problem.h"

namespace tfguard {
namespace {

struct ReplayOptions {
  std::string operands;
  std::string cublas;
};

// Adds the verdict on an output to `lines`, and returns whether it is an error.
bool add_verdict(const SavedOperands& operands, const Gemm& gemm, const Matrices& output,
                 Lines& lines) {
  const Judgement judgement = judge_output(operands, gemm, output);
  Facts facts;
  facts.bad_calls = judgement.faults;
  bool is_error = false;
  for (const Problem& problem : find_problems(facts)) {
    Finding finding = finding_for(facts, problem);
    is_error |= finding.severity == Severity::kError;
    std::erase_if(finding.details, [](const Detail& detail) { return detail.label == "when"; });
    append(lines, indented(finding_lines(finding)));
  }
  if (judgement.faults.empty()) {
    lines.push_back(
        judgement.compared == 0
            ? "  the output has no NaN or Inf, but tfguard could not compare any element"
            : fmt::format("  correct: no NaN or Inf, and only rounding errors in the {} of {} that "
                          "were compared",
                          judgement.compared, counted(gemm.m * gemm.n * gemm.batch, "element")));
  }
  return is_error;
}

Lines failure_lines(const Library& cublas, int32_t status) {
  return indented({headline(Severity::kError, Id::kLaunchFailed,
                            "the call returned " + status_name(&cublas, status))});
}

bool add_rerun(const SavedOperands& operands, const Rerun& run, Lines& lines) {
  const Gemm& saved = operands.gemm();
  lines.push_back(fmt::format("Run again as {} of {}{}:", run.function,
                              with_version(run.cublas.path, run.cublas.version),
                              saved.bias.address != 0 || saved.has_relu || saved.has_epilogue ||
                                      !saved.scalars.beta.is_zero()
                                  ? ", without adding the old output, a bias or an activation"
                                  : ""));
  if (run.status == 0 && !run.has_faulted)
    return add_verdict(operands, run.gemm, run.output, lines);
  append(lines, run.has_faulted
                    ? indented({headline(Severity::kError, Id::kGpuFault, "a kernel faulted")})
                    : failure_lines(run.cublas, run.status));
  return true;
}

int replay(const ReplayOptions& options) {
  const SavedOperands operands = load_operands(options.operands);
  const BadCall& call = operands.call;
  Lines lines = {
      fmt::format("Saved from {} of {}{}:", call.function, operands.library,
                  operands.first_entry == 0
                      ? ""
                      : fmt::format(", with batch entry {} as entry 0", operands.first_entry))};
  bool is_error = false;
  if (const auto* failed = call.as<Failed>()) {
    is_error = true;
    Library cublas;
    cublas.name = "libcublas.so";
    append(lines, failure_lines(cublas, failed->status));
  } else if (operands.shares_stream) {
    lines.emplace_back(
        "  not judged: another thread may have changed the inputs before they were saved");
  } else {
    is_error = add_verdict(operands, operands.gemm(), operands.c, lines);
  }

  lines.emplace_back();
  const Rerun run = rerun(operands, options.cublas);
  if (run.obstacle.empty()) {
    is_error = add_rerun(operands, run, lines);
  } else {
    lines.push_back("Not run again: " + run.obstacle);
  }
  show(lines);
  return is_error ? 1 : 0;
}

}  // namespace

void add_replay_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<ReplayOptions>();
  CLI::App* command =
      app.add_subcommand("replay", "Run a saved GEMM again, and compare it with a CPU reference");
  command
      ->add_option("capture", options->operands,
                   "The folder in which TFGUARD_CAPTURE=1 saved the call")
      ->required();
  command->add_option("--cublas", options->cublas,
                      "Run the call with this cuBLAS, given by path or name (default: the first on "
                      "LD_LIBRARY_PATH)");
  command->footer(
      "The exit status is 1 if the new output has an error. Without a GPU, the saved output "
      "decides.");
  command->callback([options, &status] { status = replay(*options); });
}

}  // namespace tfguard
