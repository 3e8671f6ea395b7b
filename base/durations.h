#pragma once

#include <chrono>
#include <string>

namespace tfguard {

constexpr int64_t kNsPerSecond = 1'000'000'000;

// In seconds.
constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

// Returns text such as "45 s", "12 min" or "3.5 h".
std::string duration_text(std::chrono::nanoseconds time);

// Returns the time since 1970, in nanoseconds.
int64_t unix_now_ns();

}  // namespace tfguard
