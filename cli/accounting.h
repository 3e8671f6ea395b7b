#pragma once

#include "cli/report/jobs.h"

namespace tfguard {

// Asks sacct about the jobs whose traces do not tell their end. Without an answer, nothing changes.
void settle_with_slurm(Jobs& jobs);

}  // namespace tfguard
