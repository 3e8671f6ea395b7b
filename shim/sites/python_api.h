// The functions of the job's own Python, from 2.7 on. tfguard links no Python, and needs none of
// its headers.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

namespace tfguard {

struct PyObject;

struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject*, PyObject*);
  int flags;
  const char* documentation;
};

// Each row has the name and the type of a function that every Python exports.
// clang-format off
#define TFGUARD_PYTHON_FUNCTIONS(X) \
  X(PyCFunction_NewEx, PyObject*(PyMethodDef*, PyObject*, PyObject*)) \
  X(PyCapsule_New, PyObject*(void*, const char*, void (*)(PyObject*))) \
  X(PyCode_Addr2Line, int(PyObject*, int)) \
  X(PyDict_GetItem, PyObject*(PyObject*, PyObject*)) \
  X(PyDict_GetItemString, PyObject*(PyObject*, const char*)) \
  X(PyDict_Next, int(PyObject*, ssize_t*, PyObject**, PyObject**)) \
  X(PyDict_SetItemString, int(PyObject*, const char*, PyObject*)) \
  X(PyErr_Fetch, void(PyObject**, PyObject**, PyObject**)) \
  X(PyErr_Clear, void()) \
  X(PyErr_Restore, void(PyObject*, PyObject*, PyObject*)) \
  X(PyEval_GetBuiltins, PyObject*()) \
  X(PyEval_GetFrame, PyObject*()) \
  X(PyEval_RestoreThread, void(void*)) \
  X(PyEval_SaveThread, void*()) \
  X(PyGILState_Ensure, int()) \
  X(PyGILState_GetThisThreadState, const char*()) \
  X(PyGILState_Release, void(int)) \
  X(PyImport_GetModuleDict, PyObject*()) \
  X(PyList_Append, int(PyObject*, PyObject*)) \
  X(PyLong_AsLong, long(PyObject*)) \
  X(PyModule_New, PyObject*(const char*)) \
  X(PyObject_CallFunctionObjArgs, PyObject*(PyObject*, ...)) \
  X(PyObject_GenericGetAttr, PyObject*(PyObject*, PyObject*)) \
  X(PyObject_Repr, PyObject*(PyObject*)) \
  X(PyObject_SetAttrString, int(PyObject*, const char*, PyObject*)) \
  X(PyObject_Str, PyObject*(PyObject*)) \
  X(PyObject_Type, PyObject*(PyObject*)) \
  X(PyRun_StringFlags, PyObject*(const char*, int, PyObject*, PyObject*, void*)) \
  X(PySequence_GetItem, PyObject*(PyObject*, ssize_t)) \
  X(PySys_GetObject, PyObject*(const char*)) \
  X(PySys_SetObject, int(const char*, PyObject*)) \
  X(Py_AddPendingCall, int(int (*)(void*), void*)) \
  X(Py_BuildValue, PyObject*(const char*, ...)) \
  X(Py_DecRef, void(PyObject*)) \
  X(Py_IsInitialized, int()) \
  X(_PyType_Lookup, PyObject*(PyObject*, PyObject*))

// Python 2 has the first of these, Python 3 the next two, and the last two came with 3.10.
#define TFGUARD_OPTIONAL_PYTHON_FUNCTIONS(X) \
  X(PyString_AsString, const char*(PyObject*)) \
  X(PyUnicode_GetLength, ssize_t(PyObject*)) \
  X(PyUnicode_ReadChar, uint32_t(PyObject*, ssize_t)) \
  X(PyGC_Disable, int()) \
  X(PyGC_Enable, int())
// clang-format on

struct PythonApi {
#define TFGUARD_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  TFGUARD_PYTHON_FUNCTIONS(TFGUARD_MEMBER)
  TFGUARD_OPTIONAL_PYTHON_FUNCTIONS(TFGUARD_MEMBER)
#undef TFGUARD_MEMBER

  bool is_python_2() const { return PyString_AsString != nullptr; }
  bool is_3_10_or_later() const { return PyGC_Disable != nullptr; }
};

// Looks for Python among the files that were loaded at start-up, since those are never unloaded.
void find_python();
// Returns null unless find_python has found one.
const PythonApi* python();
bool is_pythons_own_code(const void* address);
bool holds_gil();
// Returns whether this address is in Python's own code, which has called with the GIL.
bool is_called_by_python(const void* caller);

// Writes the end of a string as UTF-8, and returns the part of `buffer` that it used. It needs no
// GIL and allocates nothing.
std::string_view utf8_end_of(PyObject* string, std::span<char> buffer);
std::string utf8_of(PyObject* string);

// Owns one reference. Use it only with the GIL. A failed operation gives null and leaves no error.
// No operation runs the job's own __getattr__ or __str__.
class PyRef {
 public:
  explicit PyRef(PyObject* owned);
  PyRef(PyRef&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  PyRef& operator=(PyRef&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~PyRef() { python()->Py_DecRef(object_); }

  static PyRef borrowed(PyObject* object);
  // Returns null unless the module has been imported.
  static PyRef module(const char* name);

  static PyRef attribute_of(PyObject* object, const char* name);
  PyRef attribute(const char* name) const { return attribute_of(object_, name); }
  // Like `attribute`, but gives null for a property, which would run code. It is slower.
  PyRef member(const char* name) const;
  static PyRef item_of(PyObject* sequence, ssize_t index);
  PyRef item(ssize_t index) const { return item_of(object_, index); }
  // Returns -1 unless the object is an integer.
  long as_number() const;
  // Returns what str() gives for a string, a number or None, and otherwise an empty string.
  std::string as_text() const;
  // Returns what str() gives. The caller must know that no code of the job would run.
  std::string converted_to_text() const;
  // Returns an empty string unless the type is one that was written in C.
  std::string native_type() const;
  bool is_scalar() const;
  bool is_exception() const;
  // Returns null unless this is a function that was written in C. `argument` must not be null.
  PyRef call(const PyRef& argument) const;

  PyObject* get() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  PyObject* object_;
};

// Holds the GIL for a scope, and keeps any exception that the thread is raising. Python may end a
// thread that waits for the GIL, so use it only with the GIL or with a FrameLease.
class PythonScope {
 public:
  PythonScope();
  PythonScope(const PythonScope&) = delete;
  PythonScope& operator=(const PythonScope&) = delete;
  ~PythonScope();

 private:
  int gil_state_;
  bool was_collecting_;
  std::array<PyObject*, 3> error_{};
};

}  // namespace tfguard
