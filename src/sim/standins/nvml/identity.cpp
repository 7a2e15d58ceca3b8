// Finding GPUs, and what never changes about them.
#include <cstdio>
#include <optional>
#include <string>
#include <tuple>

#include "base/text.h"
#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {
namespace {

struct BusAddress {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  bool operator==(const BusAddress&) const = default;
};

// [domain:]bus:device[.function], in either case and with any number of digits.
std::optional<BusAddress> ParseBusId(std::string_view text) {
  text = text.substr(0, text.find('.'));
  BusAddress address;
  for (unsigned* part : {&address.device, &address.bus, &address.domain}) {
    const std::size_t colon = text.rfind(':');
    const auto number = ParseInteger<unsigned>(text.substr(colon + 1), 16);
    if (!number) return std::nullopt;
    *part = *number;
    if (colon == std::string_view::npos)
      return part == &address.device ? std::nullopt : std::optional(address);
    text = text.substr(0, colon);
  }
  return std::nullopt;
}

std::optional<BusAddress> BusAddressOf(const Folder& gpu) {
  return ParseBusId(gpu.ReadOr<std::string>("pci_bus_id", ""));
}

unsigned GpuCount() { return LibraryFolder().CountChildren("gpu", kMaxGpus); }

std::optional<Address> FindByBusId(std::string_view bus_id) {
  const auto wanted = ParseBusId(bus_id);
  for (unsigned gpu = 0, count = GpuCount(); wanted && gpu < count; ++gpu) {
    if (BusAddressOf(FolderOf({gpu})) == wanted) return Address{gpu};
  }
  return std::nullopt;
}

std::optional<Address> FindByUuid(std::string_view uuid) {
  const auto matches = [&](Address address) {
    return FolderOf(address).ReadOr<std::string>("uuid", "?") == uuid;
  };
  for (unsigned gpu = 0, count = GpuCount(); gpu < count; ++gpu) {
    if (matches({gpu})) return Address{gpu};
    for (unsigned slot = 0; slot < kMaxMigDevices; ++slot) {
      if (matches({gpu, slot})) return Address{gpu, slot};
    }
  }
  return std::nullopt;
}

Return Attach(Call& call, Address address, Device* device) {
  const Return code = call.Reach(address);
  return code == kSuccess ? Give(device, HandleOf(address)) : code;
}

Return AttachByKey(const char* function, std::optional<Address> (*find)(std::string_view), const char* key,
                   Device* device) {
  Call call(function);
  if (const Return code = call.Enter(); code != kSuccess) return code;
  if (!key) return kInvalidArgument;
  const auto address = find(key);
  return address ? Attach(call, *address, device) : kNotFound;
}

Return TextFromFile(const char* function, Device device, const char* name, char* text, unsigned capacity) {
  return OnDevice(function, device, [&](const Folder& folder) { return folder.Read(name, text, capacity); });
}

}  // namespace

Return nvmlDeviceGetCount_v2(unsigned* count) {
  return OnLibrary(__func__, [&] { return Give(count, GpuCount()); });
}

Return nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  Call call(__func__);
  if (const Return code = call.Enter(); code != kSuccess) return code;
  return index < GpuCount() ? Attach(call, {index}, device) : kInvalidArgument;
}

Return nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, Device* device) {
  return AttachByKey(__func__, FindByBusId, bus_id, device);
}

Return nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  return AttachByKey(__func__, FindByUuid, uuid, device);
}

Return nvmlDeviceGetIndex(Device device, unsigned* index) {
  return OnDevice(__func__, device, [&](const Folder&) {
    const Address address = *AddressOf(device);
    return Give(index, address.mig_slot.value_or(address.gpu));
  });
}

Return nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return OnDevice(__func__, device, [&](const Folder&) {
    if (!pci) return kInvalidArgument;
    const Folder gpu = FolderOf({AddressOf(device)->gpu});
    std::string bus_id;
    if (const Return code = gpu.Read("pci_bus_id", &bus_id); code != kSuccess) return code;
    const auto at = ParseBusId(bus_id);
    if (!at) return kUnknown;
    *pci = {.domain = at->domain,
            .bus = at->bus,
            .device = at->device,
            .pci_device_id = gpu.ReadOr("pci_device_id", 0U),
            .pci_sub_system_id = gpu.ReadOr("pci_subsystem_id", 0U)};
    std::ignore = std::snprintf(pci->bus_id_legacy.data(), pci->bus_id_legacy.size(), "%04X:%02X:%02X.0",
                                at->domain, at->bus, at->device);
    std::ignore = std::snprintf(pci->bus_id.data(), pci->bus_id.size(), "%08X:%02X:%02X.0", at->domain,
                                at->bus, at->device);
    return kSuccess;
  });
}

Return nvmlDeviceGetUUID(Device device, char* text, unsigned capacity) {
  return TextFromFile(__func__, device, "uuid", text, capacity);
}

Return nvmlDeviceGetName(Device device, char* text, unsigned capacity) {
  return TextFromFile(__func__, device, "name", text, capacity);
}

Return nvmlDeviceGetSerial(Device device, char* text, unsigned capacity) {
  return TextFromFile(__func__, device, "serial", text, capacity);
}

Return nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned capacity) {
  return TextFromFile(__func__, device, "vbios_version", text, capacity);
}

Return nvmlDeviceGetMinorNumber(Device device, unsigned* number) {
  return FromFiles(__func__, device, "minor_number", number);
}

Return nvmlDeviceGetNumGpuCores(Device device, unsigned* count) {
  return FromFiles(__func__, device, "core_count", count);
}

Return nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  return FromFiles(__func__, device, "compute_capability_major", major, "compute_capability_minor", minor);
}

}  // namespace rigwatch::sim::nvml
