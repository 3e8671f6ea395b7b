#pragma once

#include "cli/commands.h"
#include "cli/doctor/prediction.h"

namespace tfguard {

// Adds --gpu, --driver and --glibc. `machine` must live as long as the command.
void add_machine_options(CLI::App& command, TargetMachine& machine);

}  // namespace tfguard
