#include "sim/standins/nvml/handles.h"

#include <array>
#include <cstdint>

namespace rigwatch::sim::nvml {

struct OpaqueDevice {};

namespace {

constexpr unsigned kHandlesPerGpu = 1 + kMaxMigDevices;

// Only the addresses matter, so there is nothing to lock.
std::array<OpaqueDevice, kMaxGpus * kHandlesPerGpu> handles;

}  // namespace

Device HandleOf(Address address) {
  return &handles.at((address.gpu * kHandlesPerGpu) + (address.mig_slot ? *address.mig_slot + 1 : 0));
}

std::optional<Address> AddressOf(Device device) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(device) - reinterpret_cast<std::uintptr_t>(handles.data());
  if (offset >= handles.size()) return std::nullopt;
  const auto position = static_cast<unsigned>(offset);
  Address address{.gpu = position / kHandlesPerGpu};
  if (position % kHandlesPerGpu != 0) address.mig_slot = (position % kHandlesPerGpu) - 1;
  return address;
}

Folder FolderOf(Address address) {
  const Folder gpu = LibraryFolder().Child("gpu", address.gpu);
  return address.mig_slot ? gpu.Child("mig", *address.mig_slot) : gpu;
}

}  // namespace rigwatch::sim::nvml
