// Causes that a symptom has pointed to.

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

std::string package_phrase(const MissingName& missing) {
  return trimmed(missing.package + " " + missing.version);
}

// Returns what the probe has found, if that confirms the cause.
std::string proof_of(const Facts& facts, const Suspect& one) {
  if (!one.is_confirmed) return "";
  const Surroundings around = facts.surroundings.value_or(Surroundings());
  switch (one.cause->probe) {
    case Cause::Probe::kPackage:
      return fmt::format("it needs {}, but {} is installed", one.cause->subject,
                         one.package->version.text());
    case Cause::Probe::kProgram:
      return fmt::format("no folder on PATH has {}", one.cause->subject);
    case Cause::Probe::kSharedMemory:
      return "/dev/shm has " + in_binary_units(around.free_shared_memory.value_or(0)) + " free";
    case Cause::Probe::kDisk:
      return "the working folder, the home folder or /tmp has only " +
             in_binary_units(around.free_disk.value_or(0)) + " free";
    case Cause::Probe::kOpenFiles:
      return fmt::format("the limit is {} files", around.open_file_limit.value_or(0));
    case Cause::Probe::kGpuGrant:
      return "Slurm has set none of its variables for GPUs";
    case Cause::Probe::kDriverCache:
      return facts.process.unwritable_jit_cache + " cannot be written";
    case Cause::Probe::kMovedName:
    case Cause::Probe::kDistantName:
      return fmt::format("{} has {} in {}", package_phrase(*around.missing_name),
                         around.missing_name->name, around.missing_name->module);
    case Cause::Probe::kAbsentName:
      return fmt::format("{} asks for a name that {} has nowhere", facts.exception->imports.front(),
                         package_phrase(*around.missing_name));
    case Cause::Probe::kPythonHeaders:
      return "this Python has no Python.h";
    case Cause::Probe::kLatestLoad:
      return "it had just loaded " + facts.activity.latest_load;
    default:
      return "";
  }
}

}  // namespace

void describe(const Facts& facts, const Suspect& one, Finding& finding) {
  finding.summary = one.cause->statement;
  finding.why = proof_of(facts, one);
  // The line that must change is then not the user's.
  if (const auto& raised = facts.exception; one.cause->probe == Cause::Probe::kPackage && raised &&
                                            !raised->imports.empty() && one.package &&
                                            raised->imports.front() != one.package->name &&
                                            !is_framework_package(raised->imports.front()))
    finding.why +=
        fmt::format(". The code is in the package {}, so another release of that may help too",
                    raised->imports.front());
  if (!finding.why.empty()) finding.details.push_back({"found", finding.why});
  finding.evidence = {{"cause", one.cause->key}, {"confirmed", one.is_confirmed}};
  // A command has this as its note.
  if (one.cause->cure != Cause::Cure::kAdvice && one.cause->cure != Cause::Cure::kInstall) return;
  finding.next = one.cause->note;
  if (!finding.next.empty()) finding.details.push_back({"advice", finding.next});
}

void list_suspects(const Facts& facts, Finding& finding) {
  std::string statements;
  for (const Suspect& one : finding.suspects) {
    const std::string proof = proof_of(facts, one);
    const std::string statement =
        fmt::format("{}{}{}", one.cause->statement, proof.empty() ? "" : ": ", proof);
    finding.details.push_back(
        {"possible cause", trimmed(fmt::format("{}. {}", statement, one.cause->note))});
    finding.evidence["possible_causes"].push_back(one.cause->key);
    statements += (statements.empty() ? "probably " : "; or ") + statement;
  }
  finding.why = statements;
  if (const Cause& first = *finding.suspects.front().cause; first.cure == Cause::Cure::kAdvice)
    finding.next = first.note;
}

}  // namespace tfguard
