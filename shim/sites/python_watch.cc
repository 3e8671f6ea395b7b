#include "shim/sites/python_watch.h"

#include <unistd.h>

#include <atomic>

#include "shim/session/this_process.h"
#include "shim/session/without_harm.h"
#include "shim/sites/python_exception.h"
#include "shim/sites/python_frames.h"

namespace tfguard {
namespace {

constinit std::atomic<bool> has_exit_callback = false;
constinit std::atomic<bool> has_asked_to_attach = false;

bool is_watched() {
  return python() && Session::started()->settings().finds_sites &&
         python()->Py_IsInitialized() != 0;
}

PyObject* at_python_exit(PyObject* /*self*/, PyObject* /*arguments*/) {
  if (holds_gil()) note_uncaught_exception();
  note_python_ending();
  return python()->Py_BuildValue("");
}

// Python frees the callback if the job calls atexit._clear(), as multiprocessing does in a worker.
void on_callback_freed(PyObject* /*capsule*/) {
  has_exit_callback = false;
  note_exit_callback_lost();
}

PyRef new_exit_callback() {
  constexpr int kTakesNoArguments = 4;
  static constinit PyMethodDef definition{"tfguard_at_exit", at_python_exit, kTakesNoArguments,
                                          nullptr};
  const PyRef self(python()->PyCapsule_New(&definition, nullptr, on_callback_freed));
  return PyRef(self ? python()->PyCFunction_NewEx(&definition, self.get(), nullptr) : nullptr);
}

// Here atexit is written in Python. If it is imported later, it takes over sys.exitfunc.
bool register_in_python_2(const PyRef& callback) {
  const PythonApi& api = *python();
  if (const PyRef handlers = PyRef::module("atexit").attribute("_exithandlers")) {
    const PyRef entry(api.Py_BuildValue("(O(){})", callback.get()));
    return entry && api.PyList_Append(handlers.get(), entry.get()) == 0;
  }
  return !api.PySys_GetObject("exitfunc") && api.PySys_SetObject("exitfunc", callback.get()) == 0;
}

// An import would take locks and ask the job's own finders, so this does only its last steps.
PyRef new_atexit_module() {
  const PythonApi& api = *python();
  const PyRef importer = PyRef::module("_imp");
  const PyRef spec(api.PyModule_New("spec"));
  const PyRef name(api.Py_BuildValue("s", "atexit"));
  if (!spec || !name || api.PyObject_SetAttrString(spec.get(), "name", name.get()) != 0)
    return PyRef(nullptr);
  PyRef module = importer.attribute("create_builtin").call(spec);
  if (!module.attribute("register") || !importer.attribute("exec_builtin").call(module))
    return PyRef(nullptr);
  // Before 3.10, the callbacks belong to the module, and a second one would replace this one.
  if (!api.is_3_10_or_later())
    api.PyDict_SetItemString(api.PyImport_GetModuleDict(), "atexit", module.get());
  return module;
}

bool register_in_python_3(const PyRef& callback) {
  if (PyRef::module("atexit").attribute("register").call(callback)) return true;
  if (PyRef::module("atexit") && !python()->is_3_10_or_later()) return false;
  return static_cast<bool>(new_atexit_module().attribute("register").call(callback));
}

int attach(void* /*unused*/) {
  // Without the GIL, this is a second interpreter.
  if (!holds_gil() || is_python_ending()) return 0;
  without_harm([] {
    const PythonScope scope;
    calibrate_frames();
    if (has_exit_callback.exchange(true)) return;
    const PyRef callback = new_exit_callback();
    has_exit_callback = callback && (python()->is_python_2() ? register_in_python_2(callback)
                                                             : register_in_python_3(callback));
    if (has_exit_callback) note_exit_callback_registered();
  });
  return 0;
}

}  // namespace

void attach_to_python() noexcept {
  if (!Session::started() || !is_watched()) return;
  if (holds_gil()) return void(attach(nullptr));
  // In an older Python, every thread is slow until the main thread has served the request.
  const bool is_soon_served = python()->is_3_10_or_later() || this_thread() == getpid();
  if (!has_exit_callback && is_soon_served && !has_asked_to_attach.exchange(true))
    python()->Py_AddPendingCall(attach, nullptr);
}

void note_uncaught_exception() noexcept {
  if (!is_watched() || !Session::recorder()) return;
  without_harm([] {
    const std::optional<UncaughtException> exception = read_uncaught_exception();
    if (!exception) return;
    Session::with([&](Session& session) {
      session.record(*exception);
      // After a KeyboardInterrupt, Python ends itself with a signal, and no later code runs.
      if (exception->type == "KeyboardInterrupt") session.review();
    });
  });
}

}  // namespace tfguard
