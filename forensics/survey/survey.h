// Turns files on disk into facts about libraries, both for a running job and for a predicted one.
#pragma once

#include <string>
#include <vector>

#include "forensics/facts/facts.h"

namespace tfguard {

// A Survey keeps the list of the usual folders, so create a new one for each event.
class Survey {
 public:
  // `environment` holds the current variables as NAME=value entries.
  Survey(const Facts& facts, LibrarySearch search, std::vector<std::string> environment)
      : facts_(facts), search_(std::move(search)), environment_(std::move(environment)) {}

  const Facts& facts() const { return facts_; }
  const LibrarySearch& search() const { return search_; }

  // Describes the loader's search for a library that is not loaded, and the files that it finds.
  Library unloaded(const std::string& name, const Requesters& requesters) const;
  // Describes a loaded library. `file` is the file that the loader chose for `name`.
  Library loaded(const std::string& name, const SharedObject& file, const Requesters& requesters);
  // For a library that the loader did not find, lists copies in other folders and other versions.
  MissingLibrary missing(const Library& library);

  // Returns the files with this name: first those on the search path, then those in the usual
  // places.
  std::vector<Copy> all_copies(const std::string& name, const Requesters& requesters);

  // Returns LD_LIBRARY_PATH if the job has changed it since start-up, or else an empty string.
  std::string changed_library_path() const;

 private:
  Library requested_library(const std::string& name, const Requesters& requesters) const;
  // Adds each file to `copies` once, except for the path `left_out`.
  void add_copies(std::vector<Copy>& copies, const std::vector<Place>& files,
                  std::string_view left_out = {}) const;
  const std::vector<std::string>& usual_folders();
  std::vector<Place> in_usual_folders(const std::string& name);
  std::vector<Copy> versions_of(const std::string& name, const std::vector<std::string>& folders);
  std::vector<Copy> unused_copies_in_environment(const Library& library);

  const Facts& facts_;
  LibrarySearch search_;
  std::vector<std::string> environment_;
  std::optional<std::vector<std::string>> usual_folders_;
};

// Returns the GPU code of the framework and the loaded libraries, except what `facts` already
// lists.
std::vector<GpuCode> unlisted_gpu_code(const Facts& facts);

LibraryFolder list_libraries(const std::string& folder);

// Returns whether the file is a stub driver, whose functions only return an error.
bool is_stub_driver(const std::string& path);

}  // namespace tfguard
