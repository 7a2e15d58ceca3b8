#include "model/utilization.h"

#include <algorithm>

namespace rigwatch {
namespace {

struct ElapsedTime {
  double busy = 0;
  double total = 0;
};

std::optional<ElapsedTime> Between(const CpuTimes& before, const CpuTimes& after) {
  ElapsedTime elapsed;
  bool past_last_column = false;
  for (std::size_t i = 0; i < kDisjointCpuModes; ++i) {
    const auto mode = kCpuModes[i];
    const Count& from = before.*mode;
    const Count& to = after.*mode;
    // Old kernels have fewer columns. A hole among them, though, leaves the total unknown.
    if (!from && !to) {
      past_last_column = true;
      continue;
    }
    if (past_last_column || !from || !to || *to < *from) return std::nullopt;
    const auto step = static_cast<double>(*to - *from);
    elapsed.total += step;
    if (mode != &CpuTimes::idle_centiseconds && mode != &CpuTimes::iowait_centiseconds) elapsed.busy += step;
  }
  if (!after.idle_centiseconds) return std::nullopt;
  return elapsed;
}

// On some hypervisors steal leaps ahead by years. More of it than there was time says nothing about the core.
bool HasWildSteal(const CpuTimes& before, const CpuTimes& after, double interval_seconds) {
  constexpr double kSlackCentiseconds = 300;  // steal is booked late, when the core next runs
  const auto step =
      static_cast<double>(after.steal_centiseconds.value_or(0) - before.steal_centiseconds.value_or(0));
  return step > (interval_seconds * 100) + kSlackCentiseconds;
}

Count AgentMicroseconds(const Snapshot& snapshot) {
  const AgentProcess& process = snapshot.process;
  if (!snapshot.sources.Has(SourceId::kSelf) || !process.user_us || !process.system_us) return std::nullopt;
  return *process.user_us + *process.system_us;
}

}  // namespace

const Utilization& UtilizationTracker::Look(const Snapshot& snapshot) {
  if (baseline_at_ && snapshot.observed_at - *baseline_at_ < kUtilizationWindow) return utilization_;

  const bool has_cpu = snapshot.sources.Has(SourceId::kCpu);
  const Count agent_us = AgentMicroseconds(snapshot);
  utilization_.interval_seconds.reset();
  utilization_.machine_busy_ratio.reset();
  utilization_.agent_busy_ratio.reset();
  utilization_.cores.clear();
  if (baseline_at_) {
    const double seconds = Seconds(snapshot.observed_at - *baseline_at_);
    utilization_.interval_seconds = seconds;
    if (has_cpu) MeasureCores(snapshot.cpu);
    const std::uint64_t cpus = snapshot.process.usable_cpus.value_or(0);
    if (agent_us && baseline_agent_us_ && *agent_us >= *baseline_agent_us_ && cpus > 0) {
      const double busy_seconds = static_cast<double>(*agent_us - *baseline_agent_us_) / 1e6;
      utilization_.agent_busy_ratio = std::min(1.0, busy_seconds / seconds / static_cast<double>(cpus));
    }
  }

  baseline_at_ = snapshot.observed_at;
  baseline_agent_us_ = agent_us;
  baseline_cores_.clear();
  if (has_cpu) baseline_cores_ = snapshot.cpu.cores;
  return utilization_;
}

void UtilizationTracker::MeasureCores(const Cpu& cpu) {
  ElapsedTime machine;
  auto before = baseline_cores_.begin();
  for (const CpuCore& core : cpu.cores) {
    while (before != baseline_cores_.end() && before->number < core.number) ++before;
    if (before == baseline_cores_.end() || before->number != core.number || before->epoch != core.epoch)
      continue;
    const auto elapsed = Between(before->times, core.times);
    if (!elapsed || elapsed->total == 0 ||
        HasWildSteal(before->times, core.times, *utilization_.interval_seconds))
      continue;
    utilization_.cores.push_back({core.number, elapsed->busy / elapsed->total});
    machine.busy += elapsed->busy;
    machine.total += elapsed->total;
  }
  if (machine.total > 0 && cpu.logical_count) utilization_.machine_busy_ratio = machine.busy / machine.total;
}

}  // namespace rigwatch
