#include "shim/sites/autograph.h"

#include <algorithm>
#include <set>

#include "base/files.h"

namespace tfguard {
namespace {

// Reads only dictionaries, lists and attributes, so no Python code runs.
std::optional<Frame> original_of(const LiveFrame& generated) {
  const PythonApi& api = *python();
  const PyRef mappers_by_thread =
      PyRef::module("tensorflow.python.util.tf_stack").attribute("_source_mapper_stacks");
  const PyRef key(api.Py_BuildValue("(OI)", generated.file, generated.frame.line));
  if (!mappers_by_thread || !key) return std::nullopt;

  PyObject* mappers = nullptr;
  for (ssize_t position = 0;
       api.PyDict_Next(mappers_by_thread.get(), &position, nullptr, &mappers) != 0;) {
    for (ssize_t i = 0; const PyRef mapper = PyRef::item_of(mappers, i); ++i) {
      const PyRef source_map = mapper.attribute("_source_map");
      // An origin is ((file, line, column), function, ...).
      PyObject* const origin =
          source_map ? api.PyDict_GetItem(source_map.get(), key.get()) : nullptr;
      const PyRef place = PyRef::item_of(origin, 0);
      if (const long line = place.item(1).as_number(); line > 0) {
        const std::string function = PyRef::item_of(origin, 1).as_text();
        return Frame{place.item(0).as_text(), static_cast<uint32_t>(line),
                     function == "None" ? "<lambda>" : function};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Frame> before_autograph(std::vector<LiveFrame> frames) {
  std::set<std::string> generated_files;
  for (const LiveFrame& live : frames) {
    const Frame& frame = live.frame;
    if (frame.function.starts_with("tf__") ||
        frame.file.find("__autograph_generated_file") != std::string::npos)
      generated_files.insert(frame.file);
  }
  if (generated_files.empty()) return plain(std::move(frames));

  const FrameLease lease;
  if (!lease) return {};
  const PythonScope scope;
  std::vector<Frame> originals;
  for (LiveFrame& live : frames) {
    std::optional<Frame> frame =
        generated_files.contains(live.frame.file) ? original_of(live) : std::move(live.frame);
    if (frame) originals.push_back(std::move(*frame));
  }
  return originals;
}

std::vector<Frame> without_generated(std::vector<Frame> frames) {
  if (std::ranges::any_of(
          frames, [](const Frame& frame) { return frame.file.ends_with("/script_ops.py"); }))
    std::erase_if(frames,
                  [](const Frame& frame) { return file_name(frame.file).starts_with("tmp"); });
  return frames;
}

}  // namespace tfguard
