// Puts facts into words and into JSON, for the log and for the reports.
#pragma once

#include <nlohmann/json.hpp>

#include "forensics/present/lines.h"

namespace tfguard {

using OrderedJson = nlohmann::ordered_json;

struct JsonMember {
  std::string_view key;
  mutable OrderedJson value;  // So that it can be moved out of a list.
};

// The library's own braces build an array for each member first, which takes three times as long.
OrderedJson object_of(std::initializer_list<JsonMember> members);

// In JSON, an unknown value is null.
inline OrderedJson text_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

template <class T>
OrderedJson value_or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

template <class Enum>
OrderedJson name_or_null(Enum value) {
  return value == Enum::kUnknown ? OrderedJson() : OrderedJson(name_of(value));
}

// Returns the path followed by the version, unless the file name already shows the version.
std::string with_version(const std::string& path, const SourcedVersion& version);

std::string framework_line(const Framework& framework);
Lines driver_lines(const Driver& driver);
// Returns no lines unless the driver must compile this code.
Lines compile_lines(const Facts& facts, const GpuCode& code);
Lines library_lines(const Library& library);
std::string process_title(const Process& process);

// Returns text such as "SIGBUS, a bus error", or nothing for a rare signal.
std::string_view signal_phrase(int signal);
// Returns text such as "exited with status 3".
std::string ending_phrase(std::optional<int> status, std::optional<int> signal);

// Returns text such as "utils/layers.py:24". A path in the job's working folder is made relative.
std::string line_of(const Facts& facts, const Frame& frame);
// Returns text such as "op gat_2/project (MatMul) at utils/layers.py:24, on its run 38". It is
// empty if the site has no op and no line.
std::string site_phrase(const Facts& facts, const CallSite& site);
std::string step_phrase(Step step);
// Describes Spread::first_when_all_checked.
std::string earlier_op_phrase(const Facts& facts, const CallSite& site);
OrderedJson site_json(const CallSite& site);

std::string when(uint64_t time_ns, int64_t thread);

// Returns text such as "GPU-5c1e... at 0000:17:00.0", which is empty if neither part is known.
std::string card_phrase(const Device& card);

}  // namespace tfguard
