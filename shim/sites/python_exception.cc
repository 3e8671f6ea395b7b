#include "shim/sites/python_exception.h"

#include <algorithm>

#include "forensics/knowledge/symptoms.h"
#include "forensics/trace/secrets.h"
#include "loader/frameworks/requirement.h"
#include "shim/sites/python_api.h"
#include "shim/sites/stack.h"

namespace tfguard {
namespace {

// TensorFlow's messages quote a whole stack between their start and the real error.
std::string shortened(const std::string& message) {
  constexpr size_t kBytesAtEachEnd = 1000;
  if (message.size() <= 2 * kBytesAtEachEnd) return message;
  const auto start_of_character = [&](size_t at) {
    while (at > 0 && (message[at] & 0xc0) == 0x80) --at;
    return at;
  };
  return message.substr(0, start_of_character(kBytesAtEachEnd)) + " ... " +
         message.substr(start_of_character(message.size() - kBytesAtEachEnd));
}

std::string type_name_of(const PyRef& object) {
  return PyRef(python()->PyObject_Type(object.get())).attribute("__name__").as_text();
}

constexpr int kMaxNesting = 4;

// Returns whether printing the object runs only native code, such as Python's or numpy's.
bool is_plain(const PyRef& object, int depth = 0) {
  constexpr std::string_view kNumbers[] = {"float16", "float32", "float64", "int32", "int64"};
  const std::string type = object.native_type();
  if (object.is_scalar() || std::ranges::count(kNumbers, type) != 0) return true;
  if (depth == kMaxNesting) return false;
  if (type == "dict") {
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (ssize_t at = 0; python()->PyDict_Next(object.get(), &at, &key, &value) != 0;) {
      if (!is_plain(PyRef::borrowed(key), depth + 1) ||
          !is_plain(PyRef::borrowed(value), depth + 1))
        return false;
    }
    return true;
  }
  // Size is PyTorch's kind of tuple.
  if (type != "tuple" && type != "list" && type != "Size") return false;
  for (ssize_t i = 0; const PyRef item = object.item(i); ++i) {
    if (!is_plain(item, depth + 1)) return false;
  }
  return true;
}

// Python's own exceptions print their arguments, and these members.
bool prints_plainly(const PyRef& exception) {
  return exception.member("__str__").native_type() == "method-wrapper" &&
         std::ranges::all_of(
             std::array{"args", "filename", "filename2", "strerror", "msg", "reason"},
             [&](const char* name) {
               const PyRef member = exception.member(name);
               return !member || is_plain(member);
             });
}

std::string stand_in_for(const PyRef& object) {
  if (is_plain(object)) return object.converted_to_text();
  const std::string type = type_name_of(object);
  // A path keeps its text once Python has printed it.
  const std::string text =
      (type == "PosixPath" ? object.member("_str").as_text() : object.as_text());
  return text.empty() ? "<" + type + ">" : text;
}

// A __str__ of the job's could print or change something, so it is never called again.
std::string message_of(const PyRef& exception, int depth = 0) {
  const PyRef arguments = exception.member("args");
  if (arguments.native_type() != "tuple") return "";
  // TensorFlow's errors keep their text here.
  if (const PyRef message = exception.member("_message")) return message.as_text();
  if (prints_plainly(exception)) return exception.converted_to_text();
  std::string message;
  for (ssize_t i = 0; const PyRef argument = arguments.item(i); ++i) {
    message += i == 0 ? "" : ", ";
    message += argument.is_exception() && depth < kMaxNesting ? message_of(argument, depth + 1)
                                                              : stand_in_for(argument);
  }
  return message;
}

// Returns the frames, innermost first.
std::vector<Frame> frames_of(PyObject* traceback) {
  std::vector<Frame> frames;
  for (PyRef held(nullptr);; traceback = held.get()) {
    const PyRef code = PyRef::attribute_of(traceback, "tb_frame").attribute("f_code");
    if (!code) break;
    const long line = PyRef::attribute_of(traceback, "tb_lineno").as_number();
    frames.push_back({code.attribute("co_filename").as_text(),
                      static_cast<uint32_t>(std::max(line, 0L)),
                      code.attribute("co_name").as_text()});
    held = PyRef::attribute_of(traceback, "tb_next");
  }
  std::reverse(frames.begin(), frames.end());
  return frames;
}

std::vector<std::string> packages_imported_by(const std::vector<Frame>& frames) {
  constexpr std::string_view kFolder = "-packages/";
  std::vector<std::string> packages;
  for (const auto& [file, line, function] : frames) {
    const size_t folder = file.rfind(kFolder);
    if (function != "<module>" || folder == std::string::npos || !file.ends_with("/__init__.py"))
      continue;
    const size_t start = folder + kFolder.size();
    std::string name = normalized_package_name(file.substr(start, file.find('/', start) - start));
    if (name == "tensorflow-core") name = "tensorflow";
    if (std::ranges::count(packages, name) == 0) packages.push_back(std::move(name));
  }
  return packages;
}

// A program often raises its own exception from the library's.
Topic topic_of_chain(PyObject* exception) {
  constexpr int kLongestChain = 8;
  PyRef link = PyRef::borrowed(exception);
  for (int i = 0; i < kLongestChain && link.is_exception(); ++i) {
    const Topic topic = topic_of(type_name_of(link), message_of(link));
    if (topic != Topic::kOther) return topic;
    PyRef cause = link.member("__cause__");
    link = cause.is_exception() ? std::move(cause) : link.member("__context__");
  }
  return Topic::kOther;
}

}  // namespace

// Python sets these variables when it prints an exception, even if sys.excepthook is replaced.
std::optional<UncaughtException> read_uncaught_exception() {
  const PythonApi& api = *python();
  const PythonScope scope;
  const PyRef value = PyRef::borrowed(api.PySys_GetObject("last_value"));
  if (!value.is_exception()) return std::nullopt;
  // A console inside the program sets them too, but its traceback does not reach the top.
  PyObject* const traceback = api.PySys_GetObject("last_traceback");
  if (PyRef::attribute_of(traceback, "tb_frame").attribute("f_back").attribute("f_code"))
    return std::nullopt;
  UncaughtException exception{type_name_of(value),
                              shortened(without_secrets(message_of(value))),
                              {},
                              topic_of_chain(value.get())};
  const std::vector<Frame> frames = frames_of(traceback);
  exception.imports = packages_imported_by(frames);
  exception.symptoms = symptoms_of(exception);
  if (const Frame* source = source_among(frames)) {
    exception.source = *source;
  } else if (!frames.empty()) {
    exception.source = frames.front();
  }
  return exception;
}

}  // namespace tfguard
