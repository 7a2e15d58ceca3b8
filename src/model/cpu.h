#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

// Time by mode, in the kernel's USER_HZ, which is 100 on every architecture that we run on.
struct CpuTimes {
  Count user_centiseconds;  // includes guest
  Count nice_centiseconds;  // includes guest_nice
  Count system_centiseconds;
  Count idle_centiseconds;
  Count iowait_centiseconds;
  Count irq_centiseconds;
  Count softirq_centiseconds;
  Count steal_centiseconds;
  Count guest_centiseconds;
  Count guest_nice_centiseconds;
};

// In the order of /proc/stat. The first kDisjointCpuModes of them add up to all time.
inline constexpr std::array kCpuModes = {&CpuTimes::user_centiseconds,    &CpuTimes::nice_centiseconds,
                                         &CpuTimes::system_centiseconds,  &CpuTimes::idle_centiseconds,
                                         &CpuTimes::iowait_centiseconds,  &CpuTimes::irq_centiseconds,
                                         &CpuTimes::softirq_centiseconds, &CpuTimes::steal_centiseconds,
                                         &CpuTimes::guest_centiseconds,   &CpuTimes::guest_nice_centiseconds};
inline constexpr std::size_t kDisjointCpuModes = 8;

struct CpuCore {
  std::uint32_t number = 0;
  CpuTimes times;
  std::array<std::int64_t, kCpuModes.size()> counting_since_unix_ns{};  // each mode may be reset alone
  // Changes when the counters are reset or the core comes back online: times compare only within one epoch.
  std::uint64_t epoch = 0;
};

struct CpuClock {
  std::uint32_t number = 0;
  Count hardware_khz;
  Count hardware_min_khz;
  Count hardware_max_khz;
  Count scaling_khz;
  Count scaling_min_khz;
  Count scaling_max_khz;
  std::optional<std::string> governor;
  std::vector<std::string> available_governors;
};

struct ThermalThrottles {
  std::int64_t package = 0;
  Level core;  // empty for the package's own count
  std::uint64_t events = 0;
};

struct CpuHardware {
  std::int64_t observed_unix_ns = 0;
  std::vector<CpuClock> clocks;
  std::vector<ThermalThrottles> throttles;
};

struct Cpu {
  std::vector<CpuCore> cores;  // online cores, by rising number
  Count logical_count;         // empty if the list of cores may be incomplete
  std::vector<std::uint32_t> isolated_cores;
  std::shared_ptr<const CpuHardware> hardware;
};

}  // namespace rigwatch
