#pragma once

#include <cstdint>

#include "model/cpu.h"

namespace rigwatch {

// A fall of a CPU time by more than this is a reset. The dips that kernels show are a few ticks.
inline constexpr std::uint64_t kLargestCpuDipCentiseconds = 300;

// Keeps one core's times from falling through the kernel's small dips.
class SteadyCpuTimes {
 public:
  // Raises each time in `times` that dipped to its highest value so far, and leaves one that fell far enough
  // to be a reset. Returns a bit for each mode that was reset.
  std::uint32_t Steady(CpuTimes& times);

 private:
  std::array<std::uint64_t, kCpuModes.size()> highest_{};
};

// Widens a counter that the kernel prints as 32 bits.
class Unwrapped32 {
 public:
  std::uint64_t Unwrap(std::uint64_t raw);

 private:
  std::uint64_t previous_raw_ = 0;
  std::uint64_t offset_ = 0;
};

inline bool Fell(const Count& before, const Count& after) { return before && after && *after < *before; }

}  // namespace rigwatch
