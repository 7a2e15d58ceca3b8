#include "heads/run/tally.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace rigwatch::heads {

void RunTally::Mean::Add(const Real& value, double step_seconds) {
  if (!value) return;
  sum += *value * step_seconds;
  seconds += step_seconds;
}

void RunTally::Rise::Add(const Real& value) {
  if (!value) return;
  if (const Real before = std::exchange(last, value))
    total = total.value_or(0) + std::max(*value - *before, 0.0);
}

bool RunTally::IsMember(const Process* process) const {
  return process != nullptr && process->start_ticks &&
         members_.contains({process->pid, *process->start_ticks});
}

void RunTally::AddGpu(const Gpu& gpu, double step_seconds) {
  OfGpu& own = gpus_[gpu.pci_address];
  GpuUsage& usage = own.usage;
  usage.id = gpu.report.id;
  usage.name = gpu.report.name;
  usage.pci_address = gpu.pci_address;
  usage.vendor = gpu.vendor;
  usage.index = gpu.index;
  if (!gpu.is_answering) {
    own.has_missed_samples = true;
    own.trouble = gpu.is_suspended ? "it was asleep" : gpu.health_reason;
  }
  const GpuReadings& readings = gpu.report.readings;
  own.busy.Add(gpu.is_suspended ? 0 : readings.busy_ratio, step_seconds);
  usage.peak_memory_bytes = std::max(usage.peak_memory_bytes, readings.memory_used_bytes);
  own.joules.Add(readings.energy_joules);
  // An estimate starts at 0.
  if (!readings.energy_joules && readings.power_watts)
    own.estimated_joules.Add(gpu.estimated_energy_joules.value_or(0));
  for (std::size_t i = 0; i < kThrottleNames.size(); ++i) {
    own.throttle_counters[i].Add(readings.throttles[i].total_seconds);
    if (const auto is_active = readings.throttles[i].is_active)
      own.throttle_flags[i].Add(*is_active ? 1 : 0, step_seconds);
  }
}

void RunTally::AddUses(const Workloads& workloads, const Tree& tree, double step_seconds) {
  members_.insert(tree.members.begin(), tree.members.end());
  for (std::size_t i = 0; workloads.gpus && i < workloads.gpus->devices.size(); ++i) {
    const Gpu& gpu = workloads.gpus->devices[i];
    if (!gpu.is_answering) continue;
    OfGpu& own = gpus_[gpu.pci_address];
    own.has_unknown_process |= gpu.vendor == GpuVendor::kNvidia && !gpu.report.readings.processes;
    Real memory_bytes = 0;
    Real busy_ratio = 0;
    for (const GpuUse& use : workloads.uses) {
      if (use.kind != OwnerKind::kProcess || use.gpu != i) continue;
      own.has_unknown_process |= !use.process || use.process->doubt == Doubt::kPidNamespace;
      if (!IsMember(use.process.get())) continue;
      const auto add = [](Real& sum, const Real& term) {
        sum = sum && term ? Real(*sum + *term) : std::nullopt;
      };
      add(memory_bytes, use.client.memory_bytes);
      add(busy_ratio, use.client.busy_ratio);
    }
    // The times without the command on the GPU must not stand for the times with it that could not be
    // measured.
    own.memory_is_hidden |= !memory_bytes;
    own.hidden_busy_seconds += busy_ratio ? 0 : step_seconds;
    own.usage.command_peak_memory_bytes = std::max(own.usage.command_peak_memory_bytes, memory_bytes);
    own.command_busy.Add(busy_ratio ? Real(std::min(*busy_ratio, 1.0)) : std::nullopt, step_seconds);
  }
  if (!workloads.pools.empty()) AddShares(workloads, tree);
}

void RunTally::AddShares(const Workloads& workloads, const Tree& tree) {
  std::map<ShareKey, std::uint64_t> shares_uj;
  std::set<Member> remembered = tree.members;
  for (const Account& account : workloads.accounts) {
    if (account.kind != OwnerKind::kProcess || !IsMember(account.process.get())) continue;
    const Member member(account.process->pid, *account.process->start_ticks);
    remembered.insert(member);
    for (const EnergyShare& share : account.shares) {
      const EnergyPool& pool = workloads.pools[share.pool];
      if (pool.zone != Zone::kGpu) continue;
      const ShareKey key(member, pool.gpu_address);
      gpus_[pool.gpu_address].command_uj += share.energy_uj - gpu_shares_uj_[key];
      shares_uj[key] = share.energy_uj;
    }
  }
  gpu_shares_uj_ = std::move(shares_uj);
  members_ = std::move(remembered);
}

void RunTally::AddEnergy(const Energy& energy) {
  Real joules;
  double active_joules = 0;
  for (const EnergyMeter& meter : energy.meters) {
    if (meter.zone != Zone::kPackage && meter.zone != Zone::kDram) continue;
    joules = joules.value_or(0) + (static_cast<double>(meter.total_uj) / 1e6);
    active_joules += static_cast<double>(meter.active_uj()) / 1e6;
  }
  cpu_joules_.Add(joules);
  cpu_active_joules_.Add(active_joules);
  cpu_busy_seconds_.Add(energy.cpu_busy_seconds);
}

void RunTally::Add(const Snapshot& snapshot, const Tree& tree) {
  const double step_seconds = has_sample_ ? Seconds(snapshot.observed_at - last_.observed_at) : 0;
  has_sample_ = true;
  last_ = snapshot;
  members_now_ = tree.members.size();
  peak_resident_bytes_ = std::max(peak_resident_bytes_, tree.resident_bytes);
  if (snapshot.sources.Has(SourceId::kGpu) && snapshot.gpus) {
    for (const Gpu& gpu : snapshot.gpus->devices) AddGpu(gpu, step_seconds);
    if (knows_pids_ && snapshot.sources.Has(SourceId::kProcess) && snapshot.workloads)
      AddUses(*snapshot.workloads, tree, step_seconds);
  }
  if (snapshot.sources.Has(SourceId::kEnergy) && snapshot.energy) AddEnergy(*snapshot.energy);
}

std::string RunTally::WhyNothingFrom(SourceId source) const {
  if (!has_sample_) return "no sample was taken";
  if (!last_.sources.Has(source)) return Format("the {} source is off", Name(source));
  const std::string& reason = last_.status(source).reason;
  return reason.empty() ? "the driver does not say" : reason;
}

GpuUsage RunTally::FinishGpu(const OfGpu& gpu, std::vector<Gap>& gaps) const {
  GpuUsage usage = gpu.usage;
  usage.mean_busy_ratio = gpu.busy.Get();
  usage.joules_are_estimated = !gpu.joules.last && gpu.estimated_joules.total;
  usage.joules = usage.joules_are_estimated ? gpu.estimated_joules.total : gpu.joules.total;
  for (std::size_t i = 0; i < kThrottleNames.size(); ++i) {
    usage.throttled_seconds[i] = gpu.throttle_counters[i].total;
    if (!usage.throttled_seconds[i] && gpu.throttle_flags[i].Get())
      usage.throttled_seconds[i] = gpu.throttle_flags[i].sum;
  }
  const bool has_share = usage.command_peak_memory_bytes && !gpu.has_unknown_process;
  if (!has_share || (gpu.memory_is_hidden && usage.command_peak_memory_bytes == 0.0))
    usage.command_peak_memory_bytes.reset();
  if (has_share && (gpu.hidden_busy_seconds == 0 || gpu.command_busy.sum > 0))
    usage.command_mean_busy_ratio = gpu.command_busy.Get();
  if (has_share && usage.joules && last_.sources.Has(SourceId::kEnergy))
    usage.command_joules = static_cast<double>(gpu.command_uj) / 1e6;

  const auto note = [&](std::string_view whose,
                        std::initializer_list<std::pair<std::string_view, Real>> figures,
                        const std::string& why) {
    std::vector<std::string_view> missing;
    for (const auto& [name, figure] : figures) {
      if (!figure) missing.push_back(name);
    }
    if (!missing.empty())
      gaps.push_back({Format("{}{} on GPU {}", whose, Join(missing, ", "), usage.pci_address), why});
    return !missing.empty();
  };
  const std::string trouble = gpu.trouble.empty() ? WhyNothingFrom(SourceId::kGpu) : gpu.trouble;
  const bool is_noted = note("",
                             {{"utilization", usage.mean_busy_ratio},
                              {"memory", usage.peak_memory_bytes},
                              {"energy", usage.joules},
                              {"throttling", std::ranges::max(usage.throttled_seconds)}},
                             trouble);
  if (!is_noted && gpu.has_missed_samples)
    gaps.push_back({Format("part of the run on GPU {}", usage.pci_address),
                    gpu.trouble.empty() ? "it did not answer in time" : gpu.trouble});
  const SourceId lacking =
      has_share && !last_.sources.Has(SourceId::kEnergy) ? SourceId::kEnergy : SourceId::kProcess;
  note(
      "the command's ",
      {{"utilization", usage.command_mean_busy_ratio},
       {"memory", usage.command_peak_memory_bytes},
       {"energy", usage.command_joules}},
      knows_pids_ ? WhyNothingFrom(lacking) : "the root's processes are not those that the command is among");
  return usage;
}

Usage RunTally::Finish(const Ending& ending) const {
  Usage usage{.ending = ending,
              .peak_memory_bytes = std::max(peak_resident_bytes_, ending.largest_resident_bytes),
              .processes_left = members_now_,
              .cpu_joules = cpu_joules_.total};
  if (members_now_ > 0)
    usage.gaps.push_back(
        {Format("the CPU time of {} of its processes", members_now_), "they are still running"});
  if (!usage.cpu_joules) {
    usage.gaps.push_back({"CPU energy", WhyNothingFrom(SourceId::kEnergy)});
  } else if (knows_pids_ && cpu_busy_seconds_.total) {
    // The kernel's account has the processes that were too short for any sample.
    const double seconds = ending.user_seconds + ending.system_seconds;
    usage.command_cpu_joules =
        seconds > 0 ? *cpu_active_joules_.total * seconds / std::max(seconds, *cpu_busy_seconds_.total) : 0;
  } else {
    usage.gaps.push_back(
        {"the command's CPU energy", "the root's CPUs are not those that the command ran on"});
  }
  if (gpus_.empty()) usage.gaps.push_back({"GPUs", WhyNothingFrom(SourceId::kGpu)});
  for (const auto& [address, gpu] : gpus_) usage.gpus.push_back(FinishGpu(gpu, usage.gaps));
  return usage;
}

}  // namespace rigwatch::heads
