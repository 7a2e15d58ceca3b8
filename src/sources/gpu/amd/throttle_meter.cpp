#include "sources/gpu/amd/throttle_meter.h"

#include "sources/gpu/drm/rate.h"

namespace rigwatch::sources::amd {
namespace {

constexpr std::array<Throttle, Residencies::kLimits> kReasons = {
    Throttle::kHardwareThermal, Throttle::kPowerCap, Throttle::kSoftwareThermal, Throttle::kSoftwareThermal,
    Throttle::kSoftwareThermal};

// A longer step is a counter that was reset, rather than one that wrapped.
constexpr std::uint32_t kLongestStepTicks = 1U << 28;

}  // namespace

void ThrottleMeter::Update(const Residencies& residencies, MonotonicTime now, GpuReadings& readings) {
  if (!previous_ || now - taken_ >= drm::kShortestRateInterval) {
    if (previous_) Advance(residencies, Seconds(now - taken_));
    previous_ = residencies;
    taken_ = now;
  }
  readings.throttles = throttles_;
}

void ThrottleMeter::Advance(const Residencies& residencies, double seconds) {
  const std::uint32_t ticks = residencies.ticks - previous_->ticks;
  std::array<Real, kThrottleNames.size()> shares;
  for (std::size_t limit = 0; limit < kReasons.size(); ++limit) {
    const auto& before = previous_->throttled_ticks[limit];
    const auto& after = residencies.throttled_ticks[limit];
    if (!before || !after || ticks == 0 || ticks > kLongestStepTicks || *after - *before > ticks) continue;
    // Limits that share a reason can hold at once, so their times are not added.
    drm::KeepHighest(shares[static_cast<std::size_t>(kReasons[limit])],
                     static_cast<double>(*after - *before) / ticks);
  }
  for (std::size_t reason = 0; reason < shares.size(); ++reason) {
    ThrottleReading& throttle = throttles_[reason];
    throttle.is_active.reset();
    if (!shares[reason]) continue;
    throttle.is_active = *shares[reason] > 0;
    // The length of a tick is not documented, so the time comes from the agent's clock.
    throttle.total_seconds = throttle.total_seconds.value_or(0) + (*shares[reason] * seconds);
  }
}

}  // namespace rigwatch::sources::amd
