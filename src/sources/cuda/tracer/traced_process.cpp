#include "sources/cuda/tracer/traced_process.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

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

template <typename Counts>
Counts SinceMove(const KernelCounts<Counts>& counts) {
  using Words = std::array<std::uint64_t, sizeof(Counts) / sizeof(std::uint64_t)>;
  auto words = std::bit_cast<Words>(counts.now);
  std::ranges::transform(words, std::bit_cast<Words>(counts.at_move), words.begin(), std::minus());
  return std::bit_cast<Counts>(words);
}

// `kernels` are in the order of their names.
void AddLaunches(const ProbeLaunches& launches, const Distribution& duration_ns, std::string_view name,
                 std::vector<CudaKernel>& kernels) {
  const Distribution grid_threads = DistributionOf(launches.grid, launches.grid_threads);
  if (grid_threads.count() == 0 && duration_ns.count() == 0) return;
  auto kernel = std::ranges::lower_bound(kernels, name, {}, &CudaKernel::name);
  if (kernel == kernels.end() || kernel->name != name) kernel = kernels.insert(kernel, {std::string(name)});
  kernel->grid_threads.Add(grid_threads);
  kernel->block_threads.Add(DistributionOf(launches.block, launches.block_threads));
  kernel->shared_bytes.Add(DistributionOf(launches.shared, launches.shared_bytes));
  kernel->duration_ns.Add(duration_ns);
}

void AddOrdinal(const TracedOrdinal& ordinal, CudaUse& use) {
  const ProbeUsage usage = SinceMove(ordinal.usage);
  use.graph_replays += usage.graph_replays;
  use.graph_duration_ns.Add(ordinal.graph_duration_ns);
  use.allocations += usage.allocations;
  use.allocated_bytes += usage.allocated_bytes;
  use.frees += usage.frees;
  for (std::size_t i = 0; i < kCopyKinds; ++i)
    use.copied_bytes[i].Add(DistributionOf(usage.copies[i].buckets, usage.copies[i].bytes));
  AddLaunches(usage.other_kernels, ordinal.other_duration_ns, kKernelsPastLimit, use.kernels);
  for (const auto& [id, kernel] : ordinal.kernels) {
    if (kernel.name != nullptr)
      AddLaunches(SinceMove(kernel.launches), kernel.duration_ns, *kernel.name, use.kernels);
  }
}

}  // namespace

std::size_t TracedProcess::CountKernels() const {
  std::size_t count = 0;
  for (const auto& [number, ordinal] : ordinals) count += ordinal.kernels.size();
  return count;
}

void TracedProcess::Move(TracedOrdinal& ordinal, OccupancyModel::Device device) {
  const OccupancyModel::Device old = std::exchange(ordinal.device, device);
  if (!ordinal.is_shown) return;
  AddOrdinal(ordinal, left_behind[std::max(old, -1)]);
  ordinal.usage.at_move = ordinal.usage.now;
  ordinal.other_duration_ns = ordinal.graph_duration_ns = {};
  for (auto& [kernel_id, kernel] : ordinal.kernels) {
    if (kernel.name == nullptr) continue;
    kernel.launches.at_move = kernel.launches.now;
    kernel.duration_ns = {};
  }
}

void TracedProcess::Describe(const std::vector<CudaGpu>& gpus, const OccupancyModel* model,
                             std::vector<CudaUse>& uses) {
  auto by_device = left_behind;
  for (auto& [number, ordinal] : ordinals) {
    AddOrdinal(ordinal, by_device[std::max(ordinal.device, -1)]);
    // Until the process has been read, which takes a moment, its devices are only a guess.
    ordinal.is_shown = mappings != nullptr;
  }
  for (auto& [device, use] : by_device) {
    use.process = id;
    use.pid = pid();
    use.name = name;
    if (device >= 0) use.gpu_address = gpus[device].pci_address;
    use.since_unix_ns = since_unix_ns;
    use.has_exited = exited_at.has_value();
    if (model != nullptr) {
      use.occupancy = model->TotalsOf(id, device);
    } else {
      use.graph_duration_ns = {};
      for (CudaKernel& kernel : use.kernels) kernel.duration_ns = {};
    }
    uses.push_back(std::move(use));
  }
}

}  // namespace rigwatch::sources::cuda
