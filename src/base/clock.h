#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace rigwatch {

// Intervals come from this clock alone, because the wall clock can be stepped.
using MonotonicClock = std::chrono::steady_clock;
using MonotonicTime = MonotonicClock::time_point;
using Duration = std::chrono::nanoseconds;

inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

inline MonotonicTime Now() { return MonotonicClock::now(); }

inline std::int64_t UnixNanosecondsNow() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// RFC 3339 in UTC, to the millisecond.
std::string FormatTimestamp(std::int64_t unix_ns);

}  // namespace rigwatch
