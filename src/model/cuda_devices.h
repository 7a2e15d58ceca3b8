#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

// What it takes to know an NVIDIA GPU from the number by which a process calls it.
struct CudaGpu {
  std::string pci_address;
  std::vector<std::string> uuids;  // its own, then those of its MIG devices
  std::string model;
  Count device_minor;
  Count cores;
  std::vector<std::uint32_t> host_pids;  // as NVML lists them
};

// Which GPUs a process was shown when it started.
struct CudaView {
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES
  bool orders_by_bus = false;                  // CUDA_DEVICE_ORDER
  std::optional<std::vector<std::uint64_t>>
      device_minors;  // of its /dev/nvidiaN; empty if it has no such folder
};

struct CudaCaller {
  std::uint32_t host_pid = 0;
  const CudaView* view = nullptr;  // null if it could not be read
  bool uses_one_ordinal = false;
};

// The place in `gpus`, which are in PCI order, of the GPU that `ordinal` means; nothing if that is in doubt.
// A thread that has not been seen to choose a device has no ordinal.
std::optional<std::size_t> FindCudaGpu(std::span<const CudaGpu> gpus, const CudaCaller& caller,
                                       std::optional<std::size_t> ordinal);

}  // namespace rigwatch
