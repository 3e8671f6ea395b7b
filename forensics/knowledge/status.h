// The name and meaning of each status code, by library and number.
#pragma once

#include <cstdint>
#include <string>

#include "forensics/facts/facts.h"

namespace tfguard {

// Returns the name of `status` in this version of the library, or "status N" if it is unknown. The
// names come from tables, because asking cudart for a name can make it load the driver.
std::string status_name(const Library* library, int32_t status);

// Returns the status that an event or stream query gives while the work is still running.
int32_t not_ready_status(const Library& library);

enum class Meaning {
  kOther,
  kAnswer,  // Information rather than a failure, such as "not ready" or "already enabled".
  kNoStart,
  kOutOfMemory,
  kFault,  // A kernel has faulted, and the context cannot recover.
  kNoCode,
  kPtxTooNew,
  kBusy,  // The compute mode, or MPS, keeps this process off the GPU.
  kLaunchTooLarge,
  kNotSupported,
  kBadArgument,
};

Meaning meaning_of(const Library* library, int32_t status);

bool is_about_mps(const Library* library, int32_t status);

// Takes a status by name, because that is how a fault is stored.
bool is_hardware_fault(std::string_view status);

struct NamedStatus {
  std::string name;
  Meaning meaning;
};

// Returns every status that tfguard knows, of any library and version.
std::vector<NamedStatus> all_statuses();

// Returns a placeholder driver library, for decoding the statuses of tfguard's own driver calls.
const Library* any_driver();

}  // namespace tfguard
