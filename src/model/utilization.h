#pragma once

#include <chrono>
#include <vector>

#include "model/snapshot.h"

namespace rigwatch {

// The shortest time that a utilization covers. At 100 ticks a second, less would be mostly rounding.
inline constexpr Duration kUtilizationWindow = std::chrono::milliseconds(100);

// The sources that a utilization is derived from.
inline constexpr SourceSet kUtilizationSources = {SourceId::kCpu, SourceId::kSelf};

// One viewer's baseline, and the utilization since then.
class UtilizationTracker {
 public:
  bool has_baseline() const { return baseline_at_.has_value(); }
  void Forget() { baseline_at_.reset(); }

  // Measures from the baseline to `snapshot`, which becomes the new baseline.
  // Within kUtilizationWindow of the baseline it returns the last figures instead.
  const Utilization& Look(const Snapshot& snapshot);
  const Utilization& latest() const { return utilization_; }

 private:
  void MeasureCores(const Cpu& cpu);

  std::optional<MonotonicTime> baseline_at_;
  std::vector<CpuCore> baseline_cores_;
  Count baseline_agent_us_;
  Utilization utilization_;
};

}  // namespace rigwatch
