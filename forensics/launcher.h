// What a scheduler or a launcher tells a process about its job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/variables.h"

namespace tfguard {

// Returns an empty string if nothing has given the job an id.
std::string job_in(Variables environment);
// Returns the name of an array task, with the number of the run if the job was requeued. It is
// empty for any other job.
std::string task_in(Variables environment);
// Returns whether a user who types `typed` means this task. An array's id stands for all its tasks.
bool is_task_meant(std::string_view typed, std::string_view task);
std::optional<int64_t> rank_in(Variables environment);

// Returns the value of TFGUARD_RUN for a `tfguard run` that starts now, with these variables.
std::string new_run_id(Variables environment);

}  // namespace tfguard
