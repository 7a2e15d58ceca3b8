#include "sources/cuda/tracer/traced_process.h"

#include <algorithm>
#include <span>

namespace rigwatch::sources::cuda {
namespace {

static_assert(kGridThreadsScale == Scale{kGridFirst, 1 << kGridShift, kGridBounds});
static_assert(kBlockThreadsScale == Scale{kBlockFirst, 1 << kBlockShift, kBlockBounds});
static_assert(kSharedBytesScale == Scale{kSharedFirst, 1 << kSharedShift, kSharedBounds});
static_assert(kCopyBytesScale == Scale{kCopyFirst, 1 << kCopyShift, kCopyBounds});
static_assert(kCopyKindNames.size() == kCopyKinds);

Distribution DistributionOf(std::span<const __u64> buckets, std::uint64_t sum) {
  Distribution distribution{.sum = sum};
  std::ranges::copy(buckets, distribution.buckets.begin());
  return distribution;
}

void AddLaunches(const ProbeLaunches& launches, const Distribution& duration_ns, std::string_view name,
                 std::map<std::string_view, CudaKernel>& kernels) {
  const Distribution grid_threads = DistributionOf(launches.grid, launches.grid_threads);
  if (grid_threads.count() == 0) return;
  CudaKernel& kernel = kernels[name];
  kernel.name = name;
  kernel.grid_threads.Add(grid_threads);
  kernel.block_threads.Add(DistributionOf(launches.block, launches.block_threads));
  kernel.shared_bytes.Add(DistributionOf(launches.shared, launches.shared_bytes));
  kernel.duration_ns.Add(duration_ns);
}

}  // namespace

std::size_t TracedProcess::CountKernels() const {
  std::size_t count = 0;
  for (const auto& [number, ordinal] : ordinals) count += ordinal.kernels.size();
  return count;
}

void TracedProcess::Describe(const std::vector<CudaGpu>& gpus, const OccupancyModel* model,
                             std::vector<CudaUse>& uses) const {
  std::map<OccupancyModel::Device, std::vector<const TracedOrdinal*>> by_device;
  for (const auto& [number, ordinal] : ordinals) by_device[std::max(ordinal.device, -1)].push_back(&ordinal);

  for (const auto& [device, parts] : by_device) {
    CudaUse& use = uses.emplace_back(CudaUse{id, pid(), name, device >= 0 ? gpus[device].pci_address : "",
                                             since_unix_ns, exited_at.has_value()});
    if (model != nullptr) use.occupancy = model->TotalsOf(id, device);
    std::map<std::string_view, CudaKernel> kernels;
    for (const TracedOrdinal* const part : parts) {
      const ProbeUsage& usage = part->usage;
      use.graph_replays += usage.graph_replays;
      use.graph_duration_ns.Add(part->graph_duration_ns);
      use.allocations += usage.allocations;
      use.allocated_bytes += usage.allocated_bytes;
      use.frees += usage.frees;
      for (std::size_t i = 0; i < kCopyKinds; ++i)
        use.copied_bytes[i].Add(DistributionOf(usage.copies[i].buckets, usage.copies[i].bytes));
      AddLaunches(usage.other_kernels, part->other_duration_ns, kKernelsPastLimit, kernels);
      for (const auto& [kernel_id, kernel] : part->kernels) {
        if (kernel.name != nullptr) AddLaunches(kernel.launches, kernel.duration_ns, *kernel.name, kernels);
      }
    }
    for (auto& [kernel_name, kernel] : kernels) use.kernels.push_back(std::move(kernel));
  }
}

}  // namespace rigwatch::sources::cuda
