// Python may end a thread that waits for the GIL, by unwinding it. So this file is built without
// exceptions: see shim/CMakeLists.txt.

#include "shim/sites/python_flush.h"

#include <pthread.h>

#include "shim/sites/python_api.h"

namespace tfguard {
namespace {

// Whatever can be slow or can block comes late. Python 2's files are C's streams.
constexpr const char* kFlush = R"(
import _io, gc, itertools, os, stat, sys
sys.settrace(None)
gc.disable()

def each(action, things):
    for thing in things:
        try:
            action(thing)
        except BaseException:
            pass

# A pool would wait for ever for this worker's task, and would restart one that has no task yet.
def tell_pool(frame):
    while not (frame.f_globals.get("__name__") == "multiprocessing.pool"
               and frame.f_locals.get("outqueue") is processes.current_process()._args[1]):
        frame = frame.f_back
    names = frame.f_locals
    if "job" in names:
        error = RuntimeError("TFGUARD_FAIL_ON has ended this worker. Run: tfguard report")
        names["outqueue"].put((names["job"], names["i"], (False, error)))
    else:
        os.kill(processes.current_process()._parent_pid, 15)

def sort_in(file):
    if file.writable():
        is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        (files if is_regular else pipes).append(file)

def is_plain(file):
    return type(file).__module__ == "_io"

def flush(file):
    file.flush()

each(flush, [sys.__stdout__, sys.__stderr__])
kinds = [_io._IOBase]
for kind in kinds:
    kinds.extend(type.__subclasses__(kind))
getattr(gc, "unfreeze", gc.disable)()
everything = gc.get_objects()
files, pipes = [], []
each(sort_in, itertools.compress(everything, map(set(kinds).__contains__, map(type, everything))))
each(flush, filter(is_plain, files))
# A compressed file is whole only once it is closed.
each(lambda file: is_plain(file) or file.close(), files)
each(flush, files)
processes = sys.modules.get("multiprocessing.process")
if processes:
    each(lambda worker: worker.terminate(), processes.active_children())
    each(tell_pool, sys._current_frames().values())
each(flush, [sys.stdout, sys.stderr] + pipes)
)";

// It keeps the GIL, so that the job's Python goes no further.
void* take_gil_and_flush(void* /*unused*/) {
  constexpr int kAsAFile = 257;
  const PythonApi& api = *python();
  api.PyGILState_Ensure();
  api.PyErr_Clear();
  if (PyObject* const names = api.Py_BuildValue("{sO}", "__builtins__", api.PyEval_GetBuiltins()))
    api.PyRun_StringFlags(kFlush, kAsAFile, names, names, nullptr);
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
