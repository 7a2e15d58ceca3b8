#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace rigwatch::heads {

// How a command ended, with the kernel's account of it and of its descendants that have ended too.
struct Ending {
  int exit_code = 0;
  int signal = 0;  // that killed it, or 0
  double wall_seconds = 0;
  double user_seconds = 0;
  double system_seconds = 0;
  std::uint64_t largest_resident_bytes = 0;  // of any one process
};

// The figures are those of the whole GPU, whoever used it, except those named after the command.
struct GpuUsage {
  std::string id;
  std::string name;
  std::string pci_address;
  GpuVendor vendor = GpuVendor::kNvidia;
  std::uint32_t index = 0;
  Real mean_busy_ratio;
  Real peak_memory_bytes;
  Real joules;
  bool joules_are_estimated = false;
  std::array<Real, kThrottleNames.size()> throttled_seconds;
  Real command_mean_busy_ratio;
  Real command_peak_memory_bytes;
  Real command_joules;
};

struct Gap {
  std::string what;
  std::string why;
};

struct Usage {
  Ending ending;
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t processes_left = 0;
  Real cpu_joules;  // of the packages and DRAM
  Real command_cpu_joules;
  std::vector<GpuUsage> gpus;
  std::vector<Gap> gaps;
};

std::string UsageText(const Usage& usage);
std::string UsageJson(const Usage& usage, const std::vector<std::string>& command);

}  // namespace rigwatch::heads
