#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace rigwatch {

using Duration = std::chrono::nanoseconds;

// Intervals come from this clock alone, because the wall clock can be stepped. Unlike steady_clock it runs on
// while the machine is suspended, so a reading from before a night's sleep is not taken to be fresh.
struct MonotonicClock {
  using duration = Duration;
};
using MonotonicTime = std::chrono::time_point<MonotonicClock>;

inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

MonotonicTime Now();

inline std::int64_t UnixNanosecondsNow() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// RFC 3339 in UTC, to the millisecond.
std::string FormatTimestamp(std::int64_t unix_ns);

}  // namespace rigwatch
