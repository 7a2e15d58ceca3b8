#include "model/counters.h"

#include <algorithm>

namespace rigwatch {

std::uint32_t SteadyCpuTimes::Steady(CpuTimes& times) {
  const auto was_reset_in = [&](std::size_t mode) {
    const Count& time = times.*kCpuModes[mode];
    return time && *time < highest_[mode] && highest_[mode] - *time > kLargestCpuDipCentiseconds;
  };
  // Steal alone jumps about on some hypervisors, which must not release another mode's dip. A reset of idle
  // time, though, is a reset of the whole core, with its counters that are too small to fall far.
  constexpr std::size_t kIdle = 3;
  static_assert(kCpuModes[kIdle] == &CpuTimes::idle_centiseconds);
  const bool whole_core_was_reset = was_reset_in(kIdle);

  std::uint32_t reset_modes = 0;
  for (std::size_t mode = 0; mode < kCpuModes.size(); ++mode) {
    Count& time = times.*kCpuModes[mode];
    if (!time) continue;
    if (whole_core_was_reset || was_reset_in(mode)) {
      reset_modes |= 1U << mode;
    } else {
      time = std::max(*time, highest_[mode]);
    }
    highest_[mode] = *time;
  }
  return reset_modes;
}

std::uint64_t Unwrapped32::Unwrap(std::uint64_t raw) {
  constexpr std::uint64_t kRange = std::uint64_t{1} << 32;
  if (raw < previous_raw_) {
    // Only a fall from the upper half to the lower can be a wrap. Any other is passed on as the reset it is.
    const bool wrapped = previous_raw_ < kRange && previous_raw_ >= kRange / 2 && raw < kRange / 2;
    offset_ = wrapped ? offset_ + kRange : 0;
  }
  previous_raw_ = raw;
  return offset_ + raw;
}

}  // namespace rigwatch
