#include "model/energy.h"

namespace rigwatch {

void IdleFloor::Observe(double watts, double busy_ratio, Real most_watts) {
  // No machine is ever quite idle. Among moments this quiet, the lowest power is the best guess.
  constexpr double kQuietRatio = 0.05;
  const double load = busy_ratio <= kQuietRatio ? 0 : std::min(busy_ratio, 1.0);
  // A part that is on draws something, so 0 W comes from a counter that had not moved yet.
  if (!(watts > 0)) return;
  if (watts_ && load > least_load_) {
    watts_ = std::min(*watts_, watts);
    return;
  }
  const double estimate = std::min(watts * (1 - load), most_watts.value_or(watts));
  watts_ = watts_ && load == least_load_ ? std::min(*watts_, estimate) : estimate;
  least_load_ = load;
}

void IdleFloor::Book(std::uint64_t step_uj, Duration elapsed, EnergyMeter& meter) const {
  meter.total_uj += step_uj;
  meter.idle_uj += std::min(step_uj, ToMicrojoules(watts_.value_or(0) * Seconds(elapsed)));
  meter.idle_floor_watts = watts_;
}

std::uint64_t ToMicrojoules(double joules) {
  constexpr double kMostMicrojoules = 1e18;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive, and lround would need libm
  return joules > 0 ? static_cast<std::uint64_t>(std::min(joules * 1e6, kMostMicrojoules) + 0.5) : 0;
}

}  // namespace rigwatch
