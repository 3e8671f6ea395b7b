// Python may end a thread that waits for the GIL, by unwinding it. So this file is built without
// exceptions: see shim/CMakeLists.txt.

#include "shim/sites/python_flush.h"

#include <pthread.h>

#include "shim/sites/python_api.h"

namespace tfguard {
namespace {

// Python's own file types come first, because a wrapper may block. Each wrapper then feeds a file
// that may need a second flush. Python 2's files are C's streams.
constexpr const char* kFlush = R"(
def tfguard_flush():
    import _io, gc, sys
    sys.settrace(None)
    gc.disable()
    getattr(gc, "unfreeze", gc.disable)()
    files = [one for one in gc.get_objects() if issubclass(type(one), _io._IOBase)]
    plain = [one for one in files if type(one).__module__ == "_io"]
    plain.sort(key=lambda one: type(one) is not _io.TextIOWrapper)
    for one in plain + [sys.stdout, sys.stderr] + files + plain:
        try:
            if not issubclass(type(one), _io._IOBase) or one.writable():
                one.flush()
        except BaseException:
            pass
tfguard_flush()
)";

// It keeps the GIL, so that the job's Python goes no further.
void* take_gil_and_flush(void* /*unused*/) {
  python()->PyGILState_Ensure();
  python()->PyErr_Clear();
  python()->PyRun_SimpleStringFlags(kFlush, nullptr);
  return nullptr;
}

}  // namespace

void flush_python_files(std::chrono::seconds limit) {
  if (!python() || python()->Py_IsInitialized() == 0) return;
  if (holds_gil()) return void(take_gil_and_flush(nullptr));
  // The GIL's holder may be waiting for this thread, which must then go on without it.
  timespec end{};
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += limit.count();
  if (pthread_t helper{}; pthread_create(&helper, nullptr, take_gil_and_flush, nullptr) == 0)
    pthread_timedjoin_np(helper, nullptr, &end);
}

}  // namespace tfguard
