// Causes that no rule sees beforehand. Only a symptom points to them, and a probe then confirms
// each or rules it out.
#pragma once

#include "base/literal.h"
#include "forensics/knowledge/finding_ids.h"

namespace tfguard {

struct Cause {
  enum class Probe {
    kNone,
    kPackage,  // It holds if the installed version does not meet the requirement in `subject`.
    kProgram,  // It holds if `subject` is not on PATH.
    kSharedMemory,
    kHostMemory,
    kDisk,
    kOpenFiles,
    kIommu,
    kGpuGrant,
    kDriverCache,
    kMovedName,
    kDistantName,
    kAbsentName,
    kPythonHeaders,
    kLatestLoad,
    kForkedChild,
  };
  // What `line` is.
  enum class Cure {
    kAdvice,   // Nothing. The note says what to do.
    kInstall,  // Requirements. One on a framework comes first.
    kNvcc,     // Nothing. It depends on the framework's CUDA.
    kVariable,
    kCommand,
    kAsRoot,
    kPython,
    kExperiment,
  };

  Literal key;
  Id id;  // job-failed stands for a mistake in the job, which gets no finding of its own.
  Probe probe;
  Literal subject;
  Literal statement;
  Cure cure;
  Literal line;
  Literal note;
};

// Returns whether the cure is another release of a framework.
bool needs_another_framework(const Cause& cause);

std::span<const Cause> all_causes();
// Returns null for a finding's id, which has a rule of its own.
const Cause* cause_named(std::string_view key);

}  // namespace tfguard
