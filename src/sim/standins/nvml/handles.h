#pragma once

#include <optional>

#include "sim/standins/nvml/abi.h"
#include "sim/standins/nvml/folder.h"

namespace rigwatch::sim::nvml {

constexpr unsigned kMaxGpus = 64;
constexpr unsigned kMaxMigDevices = 16;
constexpr unsigned kNoInstance = 0xFFFFFFFF;

// What a device handle stands for. Like a real handle, it outlives a MIG device and is used again.
struct Address {
  unsigned gpu = 0;
  std::optional<unsigned> mig_slot;
};

Device HandleOf(Address address);
// Nothing for a pointer that this library did not hand out.
std::optional<Address> AddressOf(Device device);
Folder FolderOf(Address address);

}  // namespace rigwatch::sim::nvml
