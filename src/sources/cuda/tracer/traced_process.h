#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "model/cuda.h"
#include "model/cuda_devices.h"
#include "model/occupancy.h"
#include "sources/cuda/kernel/abi.h"
#include "sources/cuda/tracer/mappings.h"

namespace rigwatch::sources::cuda {

// Counts that the kernel keeps, and how far they had come when they last changed devices.
template <typename Counts>
struct KernelCounts {
  Counts now{};
  Counts at_move{};
};

// What the tracer knows of one kernel that one process has launched on one device.
struct TracedKernel {
  KernelCounts<ProbeLaunches> launches;
  Distribution duration_ns;
  MonotonicTime first_seen_at = Now();
  bool is_looked_up = false;
  // A kernel is shown once this is set, and it never changes, so that no count moves between series.
  const std::string* name = nullptr;
};

// What one process has done under one device number.
struct TracedOrdinal {
  OccupancyModel::Device device = -1;
  bool is_confirmed = false;  // NVML has listed the process on that device
  bool is_shown = false;
  KernelCounts<ProbeUsage> usage;
  Distribution other_duration_ns;
  Distribution graph_duration_ns;
  std::unordered_map<std::uint64_t, TracedKernel> kernels;  // by id
};

struct TracedProcess {
  std::uint32_t pid() const { return static_cast<std::uint32_t>(id >> 32); }
  std::size_t CountKernels() const;

  // Adds one CudaUse for each of its devices. `gpus` are by their number in the model, and `model` is null
  // where it gets no syncs.
  void Describe(const std::vector<CudaGpu>& gpus, const OccupancyModel* model, std::vector<CudaUse>& uses);
  // What has been shown stays with the old device, so that no counter jumps or falls.
  void Move(TracedOrdinal& ordinal, OccupancyModel::Device device);

  std::uint64_t id = 0;
  std::uint32_t host_pid = 0;
  std::string name;
  std::int64_t since_unix_ns = UnixNanosecondsNow();
  std::optional<MonotonicTime> exited_at;
  bool is_cleared = false;  // from the kernel's tables, after its last counts were read

  std::optional<CudaView> view;
  std::shared_ptr<const std::vector<Mapping>> mappings;  // as last read, for when it has gone
  bool is_being_read = false;
  std::set<std::string> kernel_names;
  std::map<std::int32_t, TracedOrdinal> ordinals;
  std::map<OccupancyModel::Device, CudaUse> left_behind;
};

}  // namespace rigwatch::sources::cuda
