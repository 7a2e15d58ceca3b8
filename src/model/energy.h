#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/readings.h"

namespace rigwatch {

// What a meter covers. The core and uncore zones lie inside their package, and the platform holds everything.
enum class Zone : std::uint8_t { kPackage, kDram, kCore, kUncore, kPlatform, kGpu };
inline constexpr auto kZoneNames =
    std::to_array<std::string_view>({"package", "dram", "core", "uncore", "platform", "gpu"});

constexpr std::string_view Name(Zone zone) { return kZoneNames[static_cast<std::size_t>(zone)]; }

// Energy is counted in whole microjoules, so that its parts add up exactly.
struct EnergyMeter {
  Zone zone = Zone::kPackage;
  std::uint32_t package = 0;
  std::string gpu_address;
  std::string path;           // of its folder in sysfs, if it has just one
  bool is_current = false;    // if it could not be read this time, its totals are the last known
  bool is_estimated = false;  // summed from readings of power
  std::int64_t since_unix_ns = 0;
  std::uint64_t total_uj = 0;
  std::uint64_t idle_uj = 0;
  Real watts;
  Real idle_floor_watts;

  std::uint64_t active_uj() const { return total_uj - idle_uj; }
  Real idle_watts() const {
    return watts && idle_floor_watts ? Real(std::min(*watts, *idle_floor_watts)) : std::nullopt;
  }
  Real active_watts() const { return idle_watts() ? Real(*watts - *idle_watts()) : std::nullopt; }
};

struct Processor {
  std::string number;
  std::string vendor;
  std::string model;
  std::string package;
  std::string core;
};

struct Energy {
  std::vector<EnergyMeter> meters;
  Real cpu_busy_ratio;
  Real cpu_busy_seconds;  // of all cores together, since the boot
  std::shared_ptr<const std::vector<Processor>> processors;
};

// Sets aside what a part would draw if it did nothing. That is learned from the least loaded moment so far,
// and so does not shrink as the load rises.
class IdleFloor {
 public:
  // `watts` and `busy_ratio` describe the same moment. `most_watts` is more than the part could draw idle.
  void Observe(double watts, double busy_ratio, Real most_watts = std::nullopt);

  // Adds `step_uj`, which was used in `elapsed`, to the meter's total, and the idle part of it to its idle.
  void Book(std::uint64_t step_uj, Duration elapsed, EnergyMeter& meter) const;

 private:
  Real watts_;
  double least_load_ = 0;
};

// The step of a counter that starts again at 0 after `range_uj`. It cannot see more than one wrap.
constexpr std::uint64_t UnwrappedStep(std::uint64_t before_uj, std::uint64_t after_uj,
                                      std::uint64_t range_uj) {
  return after_uj >= before_uj ? after_uj - before_uj : range_uj - before_uj + after_uj;
}

// Saturates, and takes what is negative or not a number as 0.
std::uint64_t ToMicrojoules(double joules);

}  // namespace rigwatch
