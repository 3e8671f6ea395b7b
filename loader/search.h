// A model of how glibc's loader finds a library. It explains loads and never steers one.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loader/shared_object.h"
#include "loader/system_loader.h"

namespace tfguard {

// Why the loader took a file.
enum class Rule {
  kUnknown,
  kPath,
  kRpath,
  kLdLibraryPath,
  kRunpath,
  kCache,
  kDefault,
  kPreload,
  kAlreadyLoaded,
};

struct Place {
  std::string path;
  Rule rule = Rule::kUnknown;
  bool exists = true;
};

// The object that asks, then the one that needed it, and so on up to one that was dlopened.
using Requesters = std::vector<SharedObject>;

struct SearchResult {
  // Where the loader looks, in order: folders, and the cache file.
  std::vector<Place> places;
  // The files of that name that the loader would not pass over. It takes the first.
  std::vector<Place> files;
};

class LibrarySearch {
 public:
  LibrarySearch(SystemLoader system, SharedObject executable, std::string ld_library_path);

  SearchResult find(std::string_view name, const Requesters& requesters) const;

  // Follows dependencies on disk from `root` and says on whose behalf `name` is searched for.
  std::optional<Requesters> requesters_of(std::string_view name, const std::string& root) const;

 private:
  std::string expand_tokens(std::string_view text, const SharedObject& owner) const;
  std::vector<Place> places(const Requesters& requesters) const;
  std::vector<std::string> candidates(std::string_view name, const Place& place) const;

  SystemLoader system_;
  SharedObject executable_;
  std::string ld_library_path_;
};

}  // namespace tfguard
