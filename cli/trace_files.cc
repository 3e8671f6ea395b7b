#include "cli/trace_files.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>

#include "base/files.h"
#include "cli/commands.h"
#include "forensics/trace/redaction.h"

namespace tfguard {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

bool has_name_of_a_trace(std::string_view name) {
  return name.ends_with(kTraceSuffix) || name.ends_with(".tfguard.gz");
}

void refuse_an_archive(const std::string& name, std::string_view start) {
  struct Kind {
    size_t offset;
    std::string_view magic;
    std::string_view description;
  };
  constexpr Kind kKinds[] = {{257, "ustar", "a tar archive"},
                             {0, "PK\x03\x04", "a zip archive"},
                             {0, "\x28\xb5\x2f\xfd", "compressed with zstd"},
                             {1, "7zXZ", "compressed with xz"},
                             {0, "BZh", "compressed with bzip2"}};
  for (const auto& [offset, magic, description] : kKinds) {
    if (start.size() > offset && start.substr(offset).starts_with(magic) &&
        !start.starts_with("tfguard"))
      throw UnreadableTrace(fmt::format("{} is {}. Unpack it first", name, description));
  }
}

class TraceFinder : public FoundTraces {
 public:
  explicit TraceFinder(bool redacts) : redacts_(redacts) {}

  void add_folder(const std::string& folder) {
    const size_t found_before = paths.size();
    const size_t unread_before = unread_folders;
    // Each user or each job may have a folder of its own. Walking deeper could take hours.
    for (const std::string& subfolder : add_traces_in(folder)) {
      for (const std::string& deeper : add_traces_in(subfolder)) {
        if (traces_in(deeper).empty()) continue;
        ++unread_folders;
        complain(
            fmt::format("the traces in {} are left out, because that folder is too deep. Give it "
                        "as another argument",
                        shown(deeper)));
      }
    }
    if (paths.size() == found_before && unread_folders == unread_before)
      complain("no traces in " + shown(folder) +
               ". A job writes a trace once it loads CUDA or a framework with tfguard preloaded");
  }

 private:
  std::string shown(const std::string& folder) const { return redacts_ ? "(redacted)" : folder; }

  // Returns the paths of everything else in the folder.
  std::vector<std::string> add_traces_in(const std::string& folder) {
    int error = 0;
    std::vector<std::string> others;
    const std::string prefix = folder + "/";
    for (const std::string& name : list_folder(folder, &error))
      (has_name_of_a_trace(name) ? paths : others).push_back(prefix + name);
    if (error == 0) folders.push_back(folder);
    // A dangling link may stand for a folder that is not mounted.
    if (error != 0 && error != ENOTDIR && (error != ENOENT || is_present(folder))) {
      ++unread_folders;
      complain(fmt::format("cannot read the folder {}: {}. Its traces are left out", shown(folder),
                           errno_text(error)));
    }
    return others;
  }

  bool redacts_;
};

}  // namespace

TraceFolder chosen_trace_folder(const Configuration& site) {
  std::vector<std::string> environment = current_environment();
  environment.insert(environment.end(), site.entries.begin(), site.entries.end());
  return TraceFolder::chosen_by(environment);
}

FoundTraces find_traces(const std::vector<std::string>& paths, bool redacts) {
  TraceFinder finder(redacts);
  if (paths.empty()) {
    const Configuration site = Configuration::named_by(current_environment());
    // The line that is left out may be the one that names the folder.
    for (const std::string& warning : site.warnings)
      complain(redacts ? redacted(warning) : warning);
    const std::string folder = chosen_trace_folder(site).path;
    if (folder.empty())
      throw Refusal("neither TFGUARD_DIR nor HOME is set, so give the path of a trace");
    finder.add_folder(own_part_of(folder));
  }
  for (const std::string& path : paths)
    is_folder(path) ? finder.add_folder(own_part_of(path)) : finder.paths.push_back(path);
  return std::move(static_cast<FoundTraces&>(finder));
}

std::string gunzipped(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw UnreadableTrace("cannot read " + path + ": " + errno_text(errno));
  std::string bytes(sizeof(TraceImage), '\0');
  const int size = gzread(file.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
  if (size < 0) throw UnreadableTrace(path + " is a damaged gzip file");
  bytes.resize(static_cast<size_t>(size));
  return bytes;
}

Trace trace_from_bytes(const std::string& name, std::string_view bytes) {
  refuse_an_archive(name, bytes);
  return interpret(name, parse_image(name, bytes));
}

Trace open_trace(const std::string& path) {
  constexpr size_t kStartBytes = 512;
  try {
    return read_latest_of_trace(path);
  } catch (const UnreadableTrace&) {
    const std::string start = read_file(path, kStartBytes).value_or("");
    if (start.starts_with(kGzipMagic)) return trace_from_bytes(path, gunzipped(path));
    refuse_an_archive(path, start);
    throw;
  }
}

bool starts_like_a_trace(const std::string& path) {
  return file_size(path) != 0 && read_file(path, kTraceMagic.size()) ==
                                     std::string_view(kTraceMagic.data(), kTraceMagic.size());
}

bool is_trace(const std::string& path) {
  return has_name_of_a_trace(path) || starts_like_a_trace(path);
}

void refuse_to_overwrite_a_trace(const std::string& output) {
  if (is_trace(output))
    throw Refusal(output +
                  " is a trace, and would be overwritten. Choose another file for the output");
}

}  // namespace tfguard
