#include "sources/workload/gpu_users.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "sources/workload/kfd.h"

namespace rigwatch::sources {

GpuUse UnknownUse(std::size_t gpu, const GpuClient& client, Doubt doubt) {
  return {.process = std::make_shared<const Process>(Process{.pid = client.pid, .doubt = doubt}),
          .gpu = gpu,
          .client = client};
}

bool GpuUsers::NeedsSweep(const Gpus& gpus) {
  return std::ranges::any_of(gpus.devices,
                             [](const Gpu& gpu) { return gpu.vendor != GpuVendor::kNvidia && gpu.health; });
}

GpuUse GpuUsers::Known(std::size_t gpu, const GpuClient& client, const ProcessTable::Entry& entry,
                       Report& report) {
  return {.process = roster_.Describe(entry, report),
          .gpu = gpu,
          .client = client,
          .state = entry.state,
          .uptime_seconds = table_.UptimeSeconds(entry)};
}

GpuUse GpuUsers::ResolveHostPid(std::size_t gpu, const GpuClient& client, std::string_view device_prefix,
                                Report& report) {
  if (!table_.has_host_pids()) {
    report.Add(SourceState::kDenied,
               table_.directory() +
                   ": is not of the host's pid namespace, so the owners of GPU processes are "
                   "unknown (needs --pid=host, hostPID: true, or --root with the host's /proc)");
    return UnknownUse(gpu, client, Doubt::kPidNamespace);
  }
  const auto entry = table_.Look(client.pid);
  const auto listed = first_starts_.find(client.pid);
  Count& first_start = next_first_starts_[client.pid];
  if (listed != first_starts_.end()) first_start = listed->second;
  if (!entry && entry.error().system_code != ESRCH) {
    report.Add(SourceState::kDenied, table_.directory() + ": hides other users' processes");
    return UnknownUse(gpu, client, Doubt::kDenied);
  }
  if (!entry) return UnknownUse(gpu, client, Doubt::kExited);

  // A process that is younger than the list is not the one in it. Its start is known to a tick.
  constexpr double kTickSeconds = 0.01;
  if (table_.has_own_pids() && table_.UptimeSeconds(**entry) < age_seconds_ - kTickSeconds)
    return UnknownUse(gpu, client, Doubt::kPidReused);
  // A driver may list a process long after it has gone. Its pid's next holder must have the GPU open too.
  if (listed != first_starts_.end() && first_start != (*entry)->start_ticks) {
    std::size_t seen = 0;
    const auto open = FindDescriptors(table_.PathOf(client.pid, "fd"), device_prefix, seen);
    if (open ? open->empty() : open.error().system_code != ENOENT)
      return UnknownUse(gpu, client, Doubt::kPidReused);
  }
  first_start = (*entry)->start_ticks;
  return Known(gpu, client, **entry, report);
}

// The agent, and its children that hold the vendors' libraries.
bool GpuUsers::IsOurOwn(const ProcessTable::Entry& entry) const {
  const auto own_pid = static_cast<std::uint32_t>(::getpid());
  return table_.has_own_pids() && (entry.pid == own_pid || entry.parent_pid == own_pid);
}

void GpuUsers::AddDrmAndKfdUsers(const Gpus& gpus, MonotonicTime now, std::vector<GpuUse>& uses,
                                 Report& report) {
  bool is_warming_up = false;
  ClientsByGpu clients = drm_.Read(table_, gpus, now, is_warming_up);
  if (is_warming_up) report.WarmingUp();
  unreadable_processes_ = drm_.unreadable_processes();
  if (unreadable_processes_ > 0U) {
    report.Add(
        SourceState::kDenied,
        "the descriptors of some processes may not be read, so their use of AMD and Intel GPUs is missed "
        "(needs root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)");
  }
  for (const auto& [key, client] : ReadKfdUsers(kfd_directory_, gpus)) {
    if (!table_.has_host_pids()) {
      // Nothing says which of fdinfo's processes this is. It must not count twice, and any may be ROCm's.
      bool may_be_listed = false;
      for (auto& [other_key, other] : clients) {
        if (other_key.first != key.first) continue;
        may_be_listed = true;
        if (other.busy_ratio == 0.0) other.busy_ratio.reset();
      }
      if (may_be_listed) continue;
    }
    const auto same = table_.has_host_pids() ? clients.find(key) : clients.end();
    if (same == clients.end()) {
      uses.push_back(ResolveHostPid(key.first, client, "/dev/kfd", report));
      continue;
    }
    // Both see the same buffers. ROCm's queues pass fdinfo's counters by, so there 0 does not mean idle.
    same->second.memory_bytes = std::max(same->second.memory_bytes, client.memory_bytes);
    if (same->second.busy_ratio == 0.0) same->second.busy_ratio.reset();
  }
  for (const auto& [key, client] : clients) {
    const auto entry = table_.Look(client.pid);
    if (entry && !IsOurOwn(**entry)) uses.push_back(Known(key.first, client, **entry, report));
  }
}

std::vector<GpuUse> GpuUsers::Read(const Gpus& gpus, MonotonicTime now, double age_seconds, Report& report) {
  age_seconds_ = age_seconds;
  std::vector<GpuUse> uses;
  for (std::size_t gpu = 0; gpu < gpus.devices.size(); ++gpu) {
    for (const GpuClient& client : gpus.devices[gpu].report.clients)
      uses.push_back(ResolveHostPid(gpu, client, "/dev/nvidia", report));
  }
  if (NeedsSweep(gpus)) AddDrmAndKfdUsers(gpus, now, uses, report);
  // A GPU that has missed a round still has the processes that it had.
  const bool is_whole = std::ranges::all_of(gpus.devices, [](const Gpu& gpu) {
    return gpu.is_answering || gpu.is_suspended || gpu.health != GpuHealth::kOk;
  });
  if (!is_whole) next_first_starts_.merge(first_starts_);
  first_starts_ = std::exchange(next_first_starts_, {});
  std::ranges::stable_sort(uses, {}, [](const GpuUse& use) { return use.process->start_ticks; });
  return uses;
}

}  // namespace rigwatch::sources
