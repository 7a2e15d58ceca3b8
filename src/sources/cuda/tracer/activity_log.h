#pragma once

#include <functional>
#include <set>
#include <vector>

#include "model/occupancy.h"
#include "sources/cuda/tracer/namer.h"

namespace rigwatch::sources::cuda {

// What the traced processes have done: the kernel's counts, and the model that the queue's events drive.
class ActivityLog {
 public:
  static constexpr std::size_t kLimitExitedProcesses = 256;
  static constexpr std::size_t kLimitExitedKernels = 4096;

  // `on_new_process` gets the pid of each that begins to use CUDA.
  ActivityLog(const TracerSettings& settings, Program& program, Errands& errands,
              std::function<void(std::uint32_t)> on_new_process);

  void Drain();
  // Drains, and clears the kernel's tables of the processes that have exited.
  void Tidy();
  std::set<std::uint32_t> LivePids() const;

  // `has_syncs` says whether the model gets all that it needs.
  void Collect(const std::vector<CudaGpu>& gpus, bool has_syncs, CudaActivity& activity);
  std::uint64_t launches_outside_model() const { return model_.refused_launches(); }

 private:
  void OnEvent(const ProbeEvent& event);
  TracedProcess& ProcessOf(std::uint64_t id);
  TracedOrdinal& OrdinalOf(TracedProcess& process, std::int64_t number);
  TracedKernel& KernelOf(TracedProcess& process, TracedOrdinal& ordinal, std::uint64_t id);
  void End(TracedProcess& process, std::int64_t time_ns);
  void LookUpNews();
  void Reconcile(bool wants_counts);
  void ReadCounts();
  void ForgetExited(MonotonicTime now);
  void Place(TracedProcess& process);

  const TracerSettings& settings_;
  Program& program_;
  std::function<void(std::uint32_t)> on_new_process_;
  TracedProcesses processes_;
  Namer namer_;
  OccupancyModel model_;
  std::vector<CudaGpu> gpus_;      // the present ones, in PCI order
  std::vector<CudaGpu> numbered_;  // all that there have been, by their number in the model
  std::set<std::uint64_t> with_news_;
};

}  // namespace rigwatch::sources::cuda
