#include "forensics/findings/path_fix.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "forensics/facts/text.h"
#include "loader/files.h"

namespace tfguard {
namespace {

bool loses_to_ld_library_path(Rule rule) {
  return rule == Rule::kLdLibraryPath || rule == Rule::kRunpath || rule == Rule::kCache ||
         rule == Rule::kDefault;
}

// The loader's lists have no way to quote their separators.
bool can_be_listed(const std::string& path, const char* separators) {
  return path.find_first_of(separators) == std::string::npos;
}

// A library that is already loaded wins by its soname, whatever the search order.
Fix preload(const Facts& facts, const Library& loser, const std::string& winner) {
  std::string list;
  for (const std::string& entry : split(facts.variable("LD_PRELOAD"), ": ")) {
    if (!entry.empty() && family_of(entry) != loser.family()) list += entry + ":";
  }
  list += winner;
  return {"export LD_PRELOAD=" + shell_quoted(list), {{"LD_PRELOAD", list}}};
}

}  // namespace

Fix search_first(const Facts& facts, const std::vector<std::string>& folders) {
  const std::string list = fmt::format("{}", fmt::join(folders, ":"));
  const std::string old = facts.variable("LD_LIBRARY_PATH");
  return {"export LD_LIBRARY_PATH=" + shell_quoted(list) + "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}",
          {{"LD_LIBRARY_PATH", old.empty() ? list : list + ":" + old}}};
}

std::string why_it_lost(const Library& loaded, const Library& request, const Copy& copy) {
  if (copy.found_at.rule == Rule::kUnknown) return "is not on the search path";
  if (request.id != loaded.id && !loaded.requested_by.empty()) {
    return fmt::format("{} had loaded the other already", file_name(loaded.requested_by));
  }
  switch (loaded.found_by) {
    case Rule::kRpath:
      return "an RPATH, which outranks LD_LIBRARY_PATH, leads to the other first";
    case Rule::kPath:
      return "the other was asked for by its path";
    case Rule::kPreload:
      return "the other is preloaded";
    case Rule::kUnknown:
    case Rule::kAlreadyLoaded:
      return "the loader took the other";
    default:
      return "comes later in the search";
  }
}

Fix make_it_win(const Facts& facts, const Library& loaded, const Copy& wanted) {
  const std::string folder = folder_of(wanted.found_at.path);
  if (loses_to_ld_library_path(loaded.found_by) && can_be_listed(folder, ":;$"))
    return search_first(facts, {folder});
  if (loaded.found_by == Rule::kPath) {
    return {fmt::format("make {} load {} instead, or import TensorFlow before it",
                        loaded.requested_by, wanted.path),
            {}};
  }
  if (can_be_listed(wanted.path, ": $")) return preload(facts, loaded, wanted.path);
  return {fmt::format("link {} into a folder whose path has no space, colon or dollar sign, and "
                      "add that link to LD_PRELOAD",
                      shell_quoted(wanted.path)),
          {}};
}

}  // namespace tfguard
