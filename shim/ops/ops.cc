#include "shim/ops/ops.h"

namespace tfguard {

void watch_ops(Session& session, const std::vector<LoadedObject>& loaded) {
  const OpWatch& setting = session.settings().ops;
  if (!setting.is_on) return;
  wrap_tensorflow(loaded);
  wrap_pytorch(loaded);
  if (setting.first_scanned_step != 0 && session.facts().framework->name == FrameworkName::kJax)
    session.record_obstacle("TFGUARD_OPS cannot scan the ops of JAX. Set JAX_DEBUG_NANS=1 instead");
}

}  // namespace tfguard
