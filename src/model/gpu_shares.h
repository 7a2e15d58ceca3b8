#pragma once

#include <span>
#include <vector>

#include "model/ledger.h"
#include "model/workloads.h"

namespace rigwatch {

// How busy a GPU is, by its busiest engine or its partitions together; empty if nothing says.
Real LoadOf(const GpuReport& report);

// Each process's part of the active energy that `gpu` used in the last `interval_seconds`.
// `before` and `after` are the processes on it at the two ends of that time. `steady_ratio` is the part
// of that energy which the GPU's present power accounts for.
std::vector<Claim> ClaimsOnGpu(const Gpu& gpu, std::span<const GpuUse> before, std::span<const GpuUse> after,
                               double interval_seconds, double steady_ratio = 1);

// The processes, and their sums by container, pod, job and virtual machine. Of each kind the first
// `limit_owners` stand alone, and the rest are summed.
std::vector<GpuUse> GroupUses(std::span<const GpuUse> processes, std::size_t limit_owners);

}  // namespace rigwatch
