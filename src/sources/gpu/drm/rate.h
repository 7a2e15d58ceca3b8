#pragma once

#include <chrono>

#include "base/clock.h"
#include "model/readings.h"

namespace rigwatch::sources::drm {

// Over less than this, the steps of a driver's counter would drown the figure.
inline constexpr Duration kShortestRateInterval = std::chrono::milliseconds(100);

// The change in one counter for each unit of change in another, which is most often a clock.
class Rate {
 public:
  Real Update(Real count, Real base, MonotonicTime now) {
    if (!count || !base) {
      *this = {};
      return std::nullopt;
    }
    if (count_ && now - taken_ < kShortestRateInterval) return latest_;
    // A counter that fell has wrapped or been reset, and there is no telling which.
    const bool has_rate = count_ && *count >= *count_ && *base > base_;
    latest_ = has_rate ? Real((*count - *count_) / (*base - base_)) : std::nullopt;
    count_ = count;
    base_ = *base;
    taken_ = now;
    return latest_;
  }

  Real PerSecond(Real count, MonotonicTime now) {
    return Update(count, Seconds(now.time_since_epoch()), now);
  }

 private:
  Real count_;
  double base_ = 0;
  MonotonicTime taken_;
  Real latest_;
};

// A counter and its clock are not read at one instant, so a share of time can come out a little over 1.
// Anything further out is a fault, and is left to be discarded.
inline Real WithoutSkew(Real share) { return share && *share > 1 && *share < 1.05 ? 1.0 : share; }

inline void KeepHighest(Real& highest, Real value) {
  if (value && (!highest || *value > *highest)) highest = value;
}

}  // namespace rigwatch::sources::drm
