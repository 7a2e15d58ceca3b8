#pragma once

#include <string>

#include "base/result.h"
#include "model/snapshot.h"

namespace rigwatch {

// The three meters that every head shows. Each reading is a value, or the reason that there is none.
struct ResourceMeters {
  Result<double> cpu_percent;
  Result<double> memory_percent;
  Result<double> load_1m;
  Result<std::uint64_t> logical_cores;
  std::int64_t observed_unix_ns = 0;
};

inline constexpr SourceSet kMeterSources = {SourceId::kCpu, SourceId::kMemory, SourceId::kLoad};

// CPU and memory are near their maximum from here on.
inline constexpr double kHighPercent = 90;
// Load is high above this many runnable tasks for each logical core.
inline constexpr double kHighLoadPerCore = 2;

ResourceMeters ReadMeters(const Snapshot& snapshot);

}  // namespace rigwatch
