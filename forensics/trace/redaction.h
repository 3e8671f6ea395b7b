#pragma once

#include <map>
#include <string>
#include <string_view>

#include "forensics/trace/reader.h"

namespace tfguard {

// The names of folders that can give away a person or a project. All traces in one output need the
// same names. Otherwise one would show what another hides, and equal paths would differ.
class PrivateFolders {
 public:
  // Starts with the home and the working folder of this command.
  PrivateFolders();

  void add(const Process& process);
  void add_path(std::string_view path);

  // Returns an empty string if the name is not private.
  std::string alias_for(std::string_view name) const;

 private:
  std::map<std::string, bool, std::less<>> is_user_by_name_;
};

// Replaces user names, host names, private folders, arguments and the exception's message with
// aliases. Findings are made from the facts afterwards, so they need no redaction of their own.
// They do not change, because each path keeps its depth and the names that the rules look for.
void redact(Trace& trace, const PrivateFolders& shared = {});

// Redacts a complaint of this command.
std::string redacted(std::string_view text);

}  // namespace tfguard
