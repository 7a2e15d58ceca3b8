#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/workloads.h"
#include "sources/workload/drm_users.h"
#include "sources/workload/roster.h"

namespace rigwatch::sources {

// Finds the processes on each GPU, through whichever interface its vendor has, and says whose they are.
class GpuUsers {
 public:
  // `root` has no final slash.
  GpuUsers(ProcessTable& table, Roster& roster, const std::string& root)
      : table_(table),
        roster_(roster),
        kfd_directory_(root + "/sys/class/kfd/kfd"),
        drm_(root + "/sys/bus/pci/devices") {}

  // Whether Read needs the table to have been swept.
  static bool NeedsSweep(const Gpus& gpus);

  // The oldest come first. `gpus` was asked for `age_seconds` ago.
  std::vector<GpuUse> Read(const Gpus& gpus, MonotonicTime now, double age_seconds, Report& report);
  Count unreadable_processes() const { return unreadable_processes_; }

 private:
  // The start of the process that had a pid when a driver first listed it; empty if it had gone already.
  using FirstStarts = std::map<std::uint32_t, Count>;

  void AddDrmAndKfdUsers(const Gpus& gpus, MonotonicTime now, std::vector<GpuUse>& uses, Report& report);
  GpuUse ResolveHostPid(std::size_t gpu, const GpuClient& client, std::string_view device_prefix,
                        Report& report);
  GpuUse Known(std::size_t gpu, const GpuClient& client, const ProcessTable::Entry& entry, Report& report);
  bool IsOurOwn(const ProcessTable::Entry& entry) const;

  ProcessTable& table_;
  Roster& roster_;
  std::string kfd_directory_;
  DrmUsers drm_;
  FirstStarts first_starts_;
  FirstStarts next_first_starts_;
  double age_seconds_ = 0;
  Count unreadable_processes_;
};

// A process of which only the pid is known.
GpuUse UnknownUse(std::size_t gpu, const GpuClient& client, Doubt doubt);

}  // namespace rigwatch::sources
