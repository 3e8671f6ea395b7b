#include "loader/machine_code.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "loader/cuda_library.h"

namespace tfguard {
namespace {

using Code = std::span<const uint8_t>;
using Pattern = std::initializer_list<uint8_t>;

bool matches(Code code, size_t at, Pattern pattern) {
  return at + pattern.size() <= code.size() &&
         std::equal(pattern.begin(), pattern.end(), &code[at]);
}

// Returns the 32-bit operand of the instruction at offset `at`, if that instruction has `opcode`.
std::optional<int32_t> operand(Code code, size_t at, Pattern opcode) {
  int32_t value = 0;
  if (!matches(code, at, opcode) || at + opcode.size() + sizeof value > code.size()) return {};
  std::memcpy(&value, &code[at + opcode.size()], sizeof value);
  return value;
}

std::optional<int32_t> moved_to_edi(Code code, size_t at) { return operand(code, at, {0xbf}); }

// Returns the offsets of direct calls and of calls through the GOT, grouped by call target.
std::map<int64_t, std::vector<size_t>> calls_by_target(Code code) {
  std::map<int64_t, std::vector<size_t>> calls;
  for (size_t at = 0; at < code.size(); ++at) {
    const auto here = static_cast<int64_t>(at);
    if (const auto distance = operand(code, at, {0xe8})) calls[here + 5 + *distance].push_back(at);
    if (const auto slot = operand(code, at, {0xff, 0x15})) calls[here + 6 + *slot].push_back(at);
  }
  return calls;
}

// Returns the small constant that is put in the first argument register shortly before a call, or
// -1.
int first_argument(Code code, size_t previous_call, size_t call) {
  constexpr size_t kWindow = 64;
  int argument = -1;
  for (size_t at = std::max(previous_call, call - std::min(call, kWindow)); at < call; ++at) {
    const int32_t moved = moved_to_edi(code, at).value_or(-1);
    if (moved >= 0 && moved < 100) argument = moved;
    if (argument < 0 && matches(code, at, {0x31, 0xff})) argument = 0;  // xor %edi, %edi
  }
  return argument;
}

// From TensorFlow 1.8 on, the mismatch message formats the loaded and compiled versions part by
// part. That makes six calls to one function, and three consecutive calls have constant arguments.
// GCC formats the major version last, and clang formats it first.
Version version_in_parts(Code code, int major_number) {
  std::set<std::vector<int>> readings;
  for (const auto& [target, calls] : calls_by_target(code)) {
    if (calls.size() < 6) continue;
    std::vector<int> arguments;
    for (size_t i = 0; i < calls.size(); ++i) {
      arguments.push_back(first_argument(code, i == 0 ? 0 : calls[i - 1], calls[i]));
    }
    for (size_t i = 0; i + 2 < arguments.size(); ++i) {
      std::vector<int> parts = {arguments[i], arguments[i + 1], arguments[i + 2]};
      if (std::count(parts.begin(), parts.end(), -1) != 0) continue;
      if (parts.back() == major_number) std::swap(parts.front(), parts.back());
      if (parts.front() == major_number) readings.insert(parts);
    }
  }
  return readings.size() == 1 ? Version{*readings.begin()} : Version();
}

// Up to TensorFlow 1.7, the message has the version as one number, such as 7005, and also that
// number rounded down to the minor version, 7000.
Version version_as_number(Code code, int major_number) {
  std::set<int32_t> numbers;
  for (size_t at = 0; at < code.size(); ++at) {
    const int32_t moved = moved_to_edi(code, at).value_or(0);
    if (moved / 1000 == major_number) numbers.insert(moved);
  }
  if (numbers.empty() || *numbers.begin() != *numbers.rbegin() / 100 * 100) return {};
  return cudnn_version_from_number(static_cast<unsigned long>(*numbers.rbegin()));
}

}  // namespace

std::optional<uint32_t> constant_returned_by(Code code) {
  size_t at = 0;
  const auto skip = [&](Pattern pattern) { at += matches(code, at, pattern) ? pattern.size() : 0; };
  skip({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64
  skip({0x55, 0x48, 0x89, 0xe5});  // push %rbp; mov %rsp, %rbp
  const auto value = operand(code, at, {0xb8});
  at += 5;
  skip({0x5d});  // pop %rbp
  if (!value || !matches(code, at, {0xc3})) return std::nullopt;
  return static_cast<uint32_t>(*value);
}

std::set<int32_t> constants_in(Code code) {
  std::set<int32_t> constants;
  for (size_t at = 0; at + 1 < code.size(); ++at) {
    const uint8_t form = code[at + 1];
    size_t length = 0;
    if ((code[at] & 0xf8) == 0xb8) length = 1;  // mov $constant, %register
    // movl $constant, (%register), perhaps with an index byte and a short displacement
    if (code[at] == 0xc7 && (form & 0xb8) == 0 && form != 5)
      length = 2 + ((form & 7) == 4 ? 1 : 0) + (form >> 6);
    if (const auto value = operand(code, at + length, {}); value && length != 0)
      constants.insert(*value);
  }
  return constants;
}

std::vector<int64_t> call_targets(Code code) {
  std::vector<int64_t> targets;
  for (const auto& [target, calls] : calls_by_target(code)) targets.push_back(target);
  return targets;
}

std::optional<uint32_t> cuda_number_returned_by(Code code) {
  std::set<int32_t> numbers = constants_in(code);
  std::erase_if(numbers, [](int32_t number) {
    return number < 7000 || number >= 20000 || number % 10 != 0 || number % 1000 >= 100;
  });
  if (numbers.size() != 1) return std::nullopt;
  return *numbers.begin();
}

Version cudnn_version_printed_by(Code code, int major_number) {
  const Version in_parts = version_in_parts(code, major_number);
  return in_parts.known() ? in_parts : version_as_number(code, major_number);
}

}  // namespace tfguard
