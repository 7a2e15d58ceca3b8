#pragma once

#include <optional>

#include "base/clock.h"
#include "model/gpu.h"
#include "sources/gpu/amd/gpu_metrics.h"

namespace rigwatch::sources::amd {

// Turns residencies into whether each limit held since the last update, and for how long since the first.
class ThrottleMeter {
 public:
  void Update(const Residencies& residencies, MonotonicTime now, GpuReadings& readings);

 private:
  void Advance(const Residencies& residencies, double seconds);

  std::optional<Residencies> previous_;
  MonotonicTime taken_;
  decltype(GpuReadings::throttles) throttles_;
};

}  // namespace rigwatch::sources::amd
