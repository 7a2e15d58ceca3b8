#pragma once

#include <cstdint>
#include <ctime>
#include <tuple>

namespace rigwatch::sim::nvml {

inline std::int64_t NowNs(clockid_t clock) {
  timespec now{};
  std::ignore = ::clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

inline std::int64_t WallClockUs() { return NowNs(CLOCK_REALTIME) / 1000; }

}  // namespace rigwatch::sim::nvml
