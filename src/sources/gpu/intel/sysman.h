#pragma once

#include <cerrno>
#include <memory>
#include <vector>

#include "base/format.h"
#include "sources/gpu/drm/library_call.h"
#include "sources/gpu/intel/abi.h"
#include "sources/gpu/reader.h"

namespace rigwatch::sources::level_zero {

using drm::Symbol;

struct Sysman {
  SharedLibrary library;
  Symbol<Get<DeviceProperties>> device_properties{library, "zesDeviceGetProperties"};
  Symbol<Get<PciProperties>> pci_properties{library, "zesDevicePciGetProperties"};
  Symbol<Get<PciStats>> pci_stats{library, "zesDevicePciGetStats"};
  Symbol<Enumerate> engines{library, "zesDeviceEnumEngineGroups"};
  Symbol<Get<EngineProperties>> engine_properties{library, "zesEngineGetProperties"};
  Symbol<Get<EngineStats>> engine_activity{library, "zesEngineGetActivity"};
  Symbol<Enumerate> memories{library, "zesDeviceEnumMemoryModules"};
  Symbol<Get<MemoryProperties>> memory_properties{library, "zesMemoryGetProperties"};
  Symbol<Get<MemoryState>> memory_state{library, "zesMemoryGetState"};
  Symbol<Enumerate> power_domains{library, "zesDeviceEnumPowerDomains"};
  Symbol<Get<PowerProperties>> power_properties{library, "zesPowerGetProperties"};
  Symbol<Get<EnergyCounter>> energy{library, "zesPowerGetEnergyCounter"};
  Symbol<GetPowerLimits> power_limits{library, "zesPowerGetLimitsExt"};
  Symbol<Enumerate> clocks{library, "zesDeviceEnumFrequencyDomains"};
  Symbol<Get<FrequencyProperties>> clock_properties{library, "zesFrequencyGetProperties"};
  Symbol<Get<FrequencyState>> clock_state{library, "zesFrequencyGetState"};
  Symbol<Enumerate> sensors{library, "zesDeviceEnumTemperatureSensors"};
  Symbol<Get<TemperatureProperties>> sensor_properties{library, "zesTemperatureGetProperties"};
  Symbol<Get<double>> temperature{library, "zesTemperatureGetState"};
  Symbol<Enumerate> fans{library, "zesDeviceEnumFans"};
  Symbol<GetFanState> fan_state{library, "zesFanGetState"};
};

// With the errno values that GpuReader::Read gives a meaning to.
Error ErrorFrom(const char* function, Status status);

template <typename Function, typename... Arguments>
Result<> Invoke(const Symbol<Function>& symbol, Arguments... arguments) {
  if (!symbol.function) return Error{Format("libze_loader lacks {}", symbol.name), ENOSYS};
  const Status status = symbol.function(arguments...);
  if (status != kSuccess) return ErrorFrom(symbol.name, status);
  return {};
}

// Asks for the count, then for the items.
template <typename Item, typename Function, typename... Parent>
Result<std::vector<Item>> List(const Symbol<Function>& symbol, Parent... parent) {
  constexpr std::uint32_t kLimitItems = 256;
  std::uint32_t count = 0;
  if (const auto counted = Invoke(symbol, parent..., &count, nullptr); !counted) return counted.error();
  count = std::min(count, kLimitItems);
  std::vector<Item> items(count);
  if (items.empty()) return items;
  if (const auto listed = Invoke(symbol, parent..., &count, items.data()); !listed) return listed.error();
  if (count < items.size()) items.resize(count);
  return items;
}

std::unique_ptr<GpuReader> MakeReader(const Sysman& sysman, Handle device, const PciProperties& pci);

}  // namespace rigwatch::sources::level_zero
