#include "model/resource_meters.h"

#include "base/format.h"

namespace rigwatch {
namespace {

template <typename T>
Result<T> Explained(const Snapshot& snapshot, SourceId source, const std::optional<T>& reading,
                    std::string_view reason_if_source_is_ok) {
  if (!snapshot.sources.Has(source)) return Error{Format("the {} source is turned off", Name(source))};
  if (reading) return *reading;
  const SourceStatus& status = snapshot.status(source);
  return Error{status.state == SourceState::kOk ? std::string(reason_if_source_is_ok) : status.reason};
}

Real ToPercent(const Real& ratio) {
  if (!ratio) return std::nullopt;
  // Not std::round, which would be the agent's only reason to map libm.
  const auto hundredths = static_cast<std::int64_t>(*ratio * 10'000);
  const std::int64_t tenths = (hundredths + 5) / 10;
  return static_cast<double>(tenths) / 10;
}

}  // namespace

ResourceMeters ReadMeters(const Snapshot& snapshot) {
  return {
      .cpu_percent = Explained(snapshot, SourceId::kCpu, ToPercent(snapshot.utilization.machine_busy_ratio),
                               "the CPU times did not advance during the measurement"),
      .memory_percent = Explained(snapshot, SourceId::kMemory, ToPercent(UsedRatio(snapshot.memory)),
                                  "the kernel gives no consistent total and available memory"),
      .load_1m =
          Explained(snapshot, SourceId::kLoad, snapshot.load.average_1m, "the kernel gives no load average"),
      .logical_cores =
          Explained(snapshot, SourceId::kCpu, snapshot.cpu.logical_count, "the kernel lists no cores"),
      .observed_unix_ns = snapshot.observed_unix_ns,
  };
}

}  // namespace rigwatch
