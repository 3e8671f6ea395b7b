// Watches the framework's own ops, for TFGUARD_OPS.
#pragma once

#include <vector>

#include "shim/interpose/loaded_objects.h"
#include "shim/session/session.h"

namespace tfguard {

// Takes the objects of a load that has just been relocated. The caller must hold the loader's lock.
void watch_ops(Session& session, const std::vector<LoadedObject>& loaded);

// The parts of watch_ops.
void wrap_tensorflow(const std::vector<LoadedObject>& loaded);
void wrap_pytorch(const std::vector<LoadedObject>& loaded);

}  // namespace tfguard
