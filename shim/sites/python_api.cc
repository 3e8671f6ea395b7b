#include "shim/sites/python_api.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>

#include "shim/interpose/dynamic_view.h"
#include "shim/interpose/loaded_objects.h"

namespace tfguard {
namespace {

constinit PythonApi python_api;
constinit AddressRange python_image;
// The state of the thread that holds the GIL. Python 2 has the variable, and Python 3 the function.
constinit const char** running_state = nullptr;
const char* (*get_running_state)() = nullptr;
constinit std::atomic<const PythonApi*> found_python = nullptr;

// Writes backwards from `end`, and returns the new start.
char* prepend_utf8(uint32_t character, char* end) {
  // Python keeps a byte of a file name that it could not decode as such a character.
  const bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
  uint32_t first_bits = 0;
  if (character >= 0x80 && !is_raw_byte) {
    for (first_bits = 0x80; character > (~first_bits & 0xff) >> 1 || first_bits == 0x80;
         character >>= 6) {
      *--end = static_cast<char>(0x80 | (character & 0x3f));
      first_bits = 0x80 | first_bits >> 1;
    }
  }
  *--end = static_cast<char>(first_bits | character);
  return end;
}

long flags_of_type(PyObject* object) {
  return PyRef(python_api.PyObject_Type(object)).attribute("__flags__").as_number();
}

}  // namespace

// The program's own dependencies come before the loader in the link map.
void find_python() {
  for (const link_map* map = first_loaded_object(); map; map = map->l_next) {
    if (map != first_loaded_object() && map->l_addr == getauxval(AT_BASE)) return;
    const DynamicView view(*map);
    if (is_vdso(*map) || !view.function("Py_IsInitialized")) continue;
    bool is_whole = true;
#define TFGUARD_BIND(name, ...) \
  python_api.name = reinterpret_cast<decltype(python_api.name)>(view.function(#name));
#define TFGUARD_REQUIRE(name, ...) is_whole &= python_api.name != nullptr;
    TFGUARD_PYTHON_FUNCTIONS(TFGUARD_BIND)
    TFGUARD_OPTIONAL_PYTHON_FUNCTIONS(TFGUARD_BIND)
    TFGUARD_PYTHON_FUNCTIONS(TFGUARD_REQUIRE)
#undef TFGUARD_REQUIRE
#undef TFGUARD_BIND
    python_image = LoadedObject{map}.extent();
    running_state = static_cast<const char**>(view.variable("_PyThreadState_Current"));
    for (const char* name : {"_PyThreadState_UncheckedGet", "PyThreadState_GetUnchecked"}) {
      if (void* function = view.function(name))
        get_running_state = reinterpret_cast<const char* (*)()>(function);
    }
    is_whole &= running_state || get_running_state;
    if (is_whole && (python_api.PyString_AsString || python_api.PyUnicode_ReadChar))
      found_python = &python_api;
    return;
  }
}

const PythonApi* python() { return found_python.load(std::memory_order_acquire); }

bool is_pythons_own_code(const void* address) {
  return python() && python_image.holds(reinterpret_cast<uintptr_t>(address));
}

bool holds_gil() {
  const char* const own = python_api.PyGILState_GetThisThreadState();
  return own &&
         own == (get_running_state ? get_running_state() : std::atomic_ref(*running_state).load());
}

bool is_called_by_python(const void* caller) {
  return is_pythons_own_code(caller) && python_api.Py_IsInitialized() != 0 && holds_gil();
}

std::string_view utf8_end_of(PyObject* string, std::span<char> buffer) {
  if (python_api.PyString_AsString) {
    const std::string_view bytes = python_api.PyString_AsString(string);
    return bytes.substr(bytes.size() - std::min(bytes.size(), buffer.size()));
  }
  constexpr int kLongestCharacter = 4;
  char* const end = buffer.data() + buffer.size();
  char* start = end;
  for (ssize_t i = python_api.PyUnicode_GetLength(string);
       i > 0 && start - buffer.data() >= kLongestCharacter; --i)
    start = prepend_utf8(python_api.PyUnicode_ReadChar(string, i - 1), start);
  return {start, end};
}

std::string utf8_of(PyObject* string) {
  if (python_api.PyString_AsString) return python_api.PyString_AsString(string);
  std::string buffer(4 * python_api.PyUnicode_GetLength(string), '\0');
  return std::string(utf8_end_of(string, buffer));
}

PyRef::PyRef(PyObject* owned) : object_(owned) {
  if (!object_) python_api.PyErr_Clear();
}

PyRef PyRef::borrowed(PyObject* object) {
  return PyRef(object ? python_api.Py_BuildValue("O", object) : nullptr);
}

PyRef PyRef::module(const char* name) {
  return borrowed(python_api.PyDict_GetItemString(python_api.PyImport_GetModuleDict(), name));
}

PyRef PyRef::attribute_of(PyObject* object, const char* name) {
  const PyRef key(object ? python_api.Py_BuildValue("s", name) : nullptr);
  return PyRef(key ? python_api.PyObject_GenericGetAttr(object, key.get()) : nullptr);
}

PyRef PyRef::member(const char* name) const {
  const PyRef key(object_ ? python_api.Py_BuildValue("s", name) : nullptr);
  if (!key) return PyRef(nullptr);
  const PyRef type(python_api.PyObject_Type(object_));
  const PyRef in_class = borrowed(python_api._PyType_Lookup(type.get(), key.get()));
  const std::string kind = in_class.native_type();
  return in_class && (kind.empty() || kind == "property") ? PyRef(nullptr) : attribute(name);
}

PyRef PyRef::item_of(PyObject* sequence, ssize_t index) {
  return PyRef(sequence ? python_api.PySequence_GetItem(sequence, index) : nullptr);
}

long PyRef::as_number() const {
  const long number = object_ ? python_api.PyLong_AsLong(object_) : -1;
  python_api.PyErr_Clear();
  return number;
}

std::string PyRef::as_text() const {
  if (!object_) return "";
  // This is Python 2's str, or Python 3's. Any class that derives from it holds its text too.
  const long string_flag = 1L << (python_api.is_python_2() ? 27 : 28);
  if ((flags_of_type(object_) & string_flag) != 0) return utf8_of(object_);
  return is_scalar() ? converted_to_text() : "";
}

std::string PyRef::converted_to_text() const {
  PyRef text(python_api.PyObject_Str(object_));
  // In Python 2, str() refuses Unicode text that is not ASCII.
  if (!text) text = PyRef(python_api.PyObject_Repr(object_));
  return text ? utf8_of(text.get()) : "";
}

std::string PyRef::native_type() const {
  constexpr long kIsAClassOfPython = 1L << 9;
  if (!object_ || (flags_of_type(object_) & kIsAClassOfPython) != 0) return "";
  return PyRef(python_api.PyObject_Type(object_)).attribute("__name__").as_text();
}

bool PyRef::is_scalar() const {
  constexpr std::string_view kTypes[] = {"str",  "unicode", "bytes", "int",
                                         "long", "float",   "bool",  "NoneType"};
  return std::ranges::count(kTypes, native_type()) != 0;
}

bool PyRef::is_exception() const {
  constexpr long kDerivesFromBaseException = 1L << 30;
  return object_ && (flags_of_type(object_) & kDerivesFromBaseException) != 0;
}

PyRef PyRef::call(const PyRef& argument) const {
  return PyRef(native_type() == "builtin_function_or_method"
                   ? python_api.PyObject_CallFunctionObjArgs(object_, argument.get(), nullptr)
                   : nullptr);
}

// A garbage collection would run the job's __del__ methods.
PythonScope::PythonScope()
    : gil_state_(python_api.PyGILState_Ensure()),
      was_collecting_(python_api.PyGC_Disable && python_api.PyGC_Disable() != 0) {
  auto& [type, value, traceback] = error_;
  python_api.PyErr_Fetch(&type, &value, &traceback);
}

PythonScope::~PythonScope() {
  python_api.PyErr_Restore(error_[0], error_[1], error_[2]);
  if (was_collecting_) python_api.PyGC_Enable();
  python_api.PyGILState_Release(gil_state_);
}

}  // namespace tfguard
