#include "shim/sites/nvtx.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "base/files.h"
#include "shim/session/session.h"

namespace tfguard {
namespace {

// The parts of NVTX's interface for tools that are needed here.
constexpr uint32_t kCallbacksTable = 1;
constexpr int kDomainModule = 5;
constexpr size_t kRangePush = 4;
constexpr size_t kRangePop = 5;
constexpr size_t kRegisterString = 10;
constexpr size_t kCreateDomain = 12;
constexpr int32_t kRegisteredMessage = 3;
constexpr auto kExtendedPayload = static_cast<int32_t>(0xdfbd0009);

struct Callbacks {
  size_t size;
  int (*functions_of)(int module, void**** table, unsigned* size);
};

struct Payload {
  uint64_t schema;
  size_t size;
  const void* const* words;
};

struct Attributes {
  uint16_t version;
  uint16_t size;
  uint32_t category;
  int32_t color_type;
  uint32_t color;
  int32_t payload_type;
  int32_t payload_count;
  const Payload* payload;
  int32_t message_type;
  const void* message;
};

// A string's handle is the address of its place here. Beyond this many, new ops have no name.
constinit std::array<const std::string*, size_t{1} << 17> strings{};
constinit char xla_domain = 0;
constinit char other_domain = 0;

struct OpenRanges {
  XlaRange instruction;
  int depth = 0;
  int instruction_depth = 0;
};
constinit thread_local OpenRanges open_ranges;

const std::string* string_of(const void* handle) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(strings.data());
  return offset < sizeof strings && offset % sizeof(void*) == 0 ? strings[offset / sizeof(void*)]
                                                                : nullptr;
}

bool is_source(std::string_view text) { return text.starts_with("\n- "); }

std::string without_xml_escapes(std::string text) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}, {"&amp;", "&"}};
  for (const auto& [escape, character] : kEscapes) {
    for (size_t at = 0; (at = text.find(escape, at)) != std::string::npos; ++at)
      text.replace(at, escape.size(), character);
  }
  return text;
}

// Takes text such as "/src/model.py:24:11[attention]", in which the column is optional.
Frame frame_in(const std::string& text) {
  const size_t bracket = std::min(text.rfind('['), text.size());
  Frame frame{text.substr(0, bracket), 0, text.substr(std::min(bracket + 1, text.size()))};
  if (frame.function.ends_with(']')) frame.function.pop_back();
  for (size_t colon = 0; (colon = frame.file.find_last_not_of("0123456789")) != std::string::npos &&
                         frame.file[colon] == ':';
       frame.file.resize(colon))
    frame.line = static_cast<uint32_t>(std::strtoul(&frame.file[colon + 1], nullptr, 10));
  return frame;
}

void* create_domain(const char* name) {
  return name && std::strcmp(name, "TSL") == 0 ? &xla_domain : &other_domain;
}

// XLA also registers each instruction's whole text, which is large and of no use here.
const void* register_string(const void* domain, const char* text) {
  const void* handle = nullptr;
  if (domain != &xla_domain || !text ||
      !(std::string_view(text).starts_with("Thunk:#") || is_source(text)))
    return handle;
  Session::with([&](Session& /*locked*/) {
    static auto* const places = new std::unordered_map<std::string, size_t>;
    if (places->size() == strings.size() && !places->contains(text)) return;
    const auto& [stored, place] = *places->try_emplace(text, places->size()).first;
    strings[place] = &stored;
    handle = &strings[place];
  });
  return handle;
}

// The payload's layout differs between releases, so its words count only if they are our handles.
const std::string* source_in(const Attributes& event) {
  if (event.payload_type != kExtendedPayload || !event.payload) return nullptr;
  for (size_t i = 0; i < event.payload->size / sizeof(void*); ++i) {
    const std::string* const text = string_of(event.payload->words[i]);
    if (text && !text->starts_with("Thunk:#")) return text;
  }
  return nullptr;
}

int push_range(const void* domain, const Attributes* event) {
  if (domain != &xla_domain) return 0;
  OpenRanges& ranges = open_ranges;
  const std::string* const title =
      event && event->message_type == kRegisteredMessage ? string_of(event->message) : nullptr;
  if (title) ranges = {{title, source_in(*event)}, ranges.depth, ranges.depth};
  return ranges.depth++;
}

int pop_range(const void* domain) {
  if (domain != &xla_domain) return 0;
  if (--open_ranges.depth <= open_ranges.instruction_depth) open_ranges.instruction = {};
  return open_ranges.depth;
}

}  // namespace

// The text is a tree of calls, with one dash for each depth. Older releases mark only the roots.
std::vector<std::vector<Frame>> XlaRange::stacks() const {
  std::vector<std::vector<Frame>> found;
  std::vector<Frame> path;
  for (const std::string& line : split(source ? without_xml_escapes(*source) : "", "\n")) {
    const size_t depth = line.find_first_not_of('-');
    const size_t start = line.find_first_not_of(' ', depth);
    if (start == std::string::npos) continue;
    if (depth != 0 && depth <= path.size()) {
      found.emplace_back(path.rbegin(), path.rend());
      path.resize(depth - 1);
    }
    if (const Frame frame = frame_in(line.substr(start)); frame.line != 0) path.push_back(frame);
  }
  if (!path.empty()) found.emplace_back(path.rbegin(), path.rend());
  return found;
}

const XlaRange* current_xla_range() {
  return open_ranges.instruction.title ? &open_ranges.instruction : nullptr;
}

int answer_nvtx(const void* (*table_with)(uint32_t)) {
  const auto* const callbacks = static_cast<const Callbacks*>(table_with(kCallbacksTable));
  void*** table = nullptr;
  unsigned size = 0;
  if (!Session::started() || !Session::started()->settings().finds_sites || !callbacks ||
      callbacks->functions_of(kDomainModule, &table, &size) == 0 || size <= kCreateDomain)
    return 0;
  *table[kCreateDomain] = reinterpret_cast<void*>(&create_domain);
  *table[kRegisterString] = reinterpret_cast<void*>(&register_string);
  *table[kRangePush] = reinterpret_cast<void*>(&push_range);
  *table[kRangePop] = reinterpret_cast<void*>(&pop_range);
  return 1;
}

}  // namespace tfguard
