#include "sources/gpu/drm/rate.h"
#include "sources/gpu/intel/sysman.h"

namespace rigwatch::sources::level_zero {
namespace {

// An engine, a clock or a sensor, with the reading that it gives.
struct Part {
  Handle handle = nullptr;
  Real GpuReadings::* reading = nullptr;
  drm::Rate rate;
};

// What does not change while the driver is loaded.
struct Inventory {
  GpuReport identity;
  std::vector<Part> engines;
  std::vector<Part> clocks;
  std::vector<Part> sensors;
  std::vector<Handle> memories;
  std::vector<Handle> fans;
  Handle power = nullptr;
  Report problems;
};

Real GpuReadings::* ReadingOf(const EngineProperties& engine) {
  switch (engine.type) {
    case kAllEngines:
    case kAllComputeEngines:
    case kAllRenderEngines:
    case kComputeEngine:
    case kRenderEngine:
      return &GpuReadings::busy_ratio;
    case kAllMediaEngines:
    case kCodecEngine:
    case kEncodeEngine:
      return &GpuReadings::encoder_busy_ratio;
    case kDecodeEngine:
      return &GpuReadings::decoder_busy_ratio;
    default:
      return nullptr;
  }
}

Real GpuReadings::* ReadingOf(const FrequencyProperties& clock) {
  if (clock.type == kGpuFrequency) return &GpuReadings::graphics_clock_hertz;
  return clock.type == kMemoryFrequency ? &GpuReadings::memory_clock_hertz : nullptr;
}

Real GpuReadings::* ReadingOf(const TemperatureProperties& sensor) {
  if (sensor.type == kGpuSensor) return &GpuReadings::die_celsius;
  return sensor.type == kMemorySensor ? &GpuReadings::memory_celsius : nullptr;
}

template <std::size_t kSize>
std::string KnownText(const std::array<char, kSize>& characters) {
  std::string text = drm::TextOf(characters);
  return text == "unknown" || text == "Unknown" ? "" : text;
}

std::string UuidText(const std::array<std::uint8_t, 16>& uuid) {
  if (uuid == std::array<std::uint8_t, 16>{}) return {};
  std::string text;
  for (std::size_t i = 0; i < uuid.size(); ++i)
    text += Format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
  return text;
}

Real AsReal(std::uint64_t count) { return static_cast<double>(count); }

void AddThrottles(std::uint32_t reasons, GpuReadings& readings) {
  const auto add = [&](Throttle reason, std::uint32_t bits) {
    std::optional<bool>& is_active = readings.throttle(reason).is_active;
    is_active = is_active.value_or(false) || (reasons & bits) != 0;
  };
  add(Throttle::kPowerCap, kMeanPowerThrottle | kBurstPowerThrottle);
  add(Throttle::kCurrentLimit, kCurrentThrottle);
  add(Throttle::kSoftwareThermal, kThermalThrottle);
  add(Throttle::kPowerBrake, kSupplyAlertThrottle);
}

class Reader final : public GpuReader {
 public:
  Reader(const Sysman& sysman, Handle device, const PciProperties& pci)
      : sysman_(sysman), device_(device), pci_(pci) {}

  Result<GpuReport> Read(Report& report) override {
    fatal_.reset();
    if (!has_inventory_) TakeInventory();
    report.Merge(inventory_.problems);
    report_ = &report;
    GpuReport gpu = inventory_.identity;
    const MonotonicTime now = Now();
    ReadEngines(now, gpu.readings);
    ReadMemory(gpu.readings);
    ReadPower(now, gpu.readings);
    ReadClocks(gpu.readings);
    ReadCooling(gpu.readings);
    ReadPci(now, gpu.readings);
    if (fatal_) return *fatal_;
    return gpu;
  }

  bool has_rates() const override { return true; }

 private:
  void Failed(const Error& error) {
    const int code = error.system_code;
    if (code == ENODEV || code == EBUSY || code == ELIBBAD) {
      fatal_ = error;
    } else if (code != EOPNOTSUPP) {
      report_->Lacks(error);
    }
  }

  template <typename Function, typename... Arguments>
  bool Call(const Symbol<Function>& symbol, Arguments... arguments) {
    if (fatal_) return false;
    const Result<> result = Invoke(symbol, arguments...);
    if (result) {
      report_->GaveReadings();
    } else {
      Failed(result.error());
    }
    return static_cast<bool>(result);
  }

  template <typename Item = Handle, typename Function>
  std::vector<Item> Items(const Symbol<Function>& symbol, Handle parent) {
    if (fatal_) return {};
    auto items = List<Item>(symbol, parent);
    if (items) return std::move(*items);
    Failed(items.error());
    return {};
  }

  template <typename Properties>
  std::vector<Part> FindParts(const Symbol<Enumerate>& list, const Symbol<Get<Properties>>& describe) {
    std::vector<Part> parts;
    for (Handle handle : Items(list, device_)) {
      if (Properties properties; Call(describe, handle, &properties) && ReadingOf(properties))
        parts.push_back({.handle = handle, .reading = ReadingOf(properties)});
    }
    return parts;
  }

  // The domains overlap, so one stands for the GPU: the card, or else the first that is not a tile's.
  Handle FindPowerDomain() {
    Handle found = nullptr;
    for (Handle domain : Items(sysman_.power_domains, device_)) {
      PowerLimit default_limit;
      PowerExtProperties extension{.default_limit = &default_limit};
      PowerProperties properties{.next = &extension};
      Call(sysman_.power_properties, domain, &properties);
      if (properties.on_subdevice == 0 && (!found || extension.domain == kCardPower)) found = domain;
    }
    return found;
  }

  void TakeInventory() {
    inventory_ = {};
    report_ = &inventory_.problems;
    if (DeviceProperties device; Call(sysman_.device_properties, device_, &device)) {
      inventory_.identity = {.id = UuidText(device.core.uuid),
                             .name = KnownText(device.core.name),
                             .serial_number = KnownText(device.serial_number),
                             .driver_version = KnownText(device.driver_version)};
      if (inventory_.identity.name.empty()) inventory_.identity.name = KnownText(device.model_name);
    }
    inventory_.engines = FindParts(sysman_.engines, sysman_.engine_properties);
    inventory_.clocks = FindParts(sysman_.clocks, sysman_.clock_properties);
    inventory_.sensors = FindParts(sysman_.sensors, sysman_.sensor_properties);
    inventory_.fans = Items(sysman_.fans, device_);
    inventory_.power = FindPowerDomain();
    for (Handle memory : Items(sysman_.memories, device_)) {
      // An integrated GPU lists the host's memory, which is not its own to fill.
      if (MemoryProperties properties;
          Call(sysman_.memory_properties, memory, &properties) && properties.location == kDeviceMemory)
        inventory_.memories.push_back(memory);
    }
    has_inventory_ = !fatal_;
  }

  void ReadEngines(MonotonicTime now, GpuReadings& readings) {
    for (Part& engine : inventory_.engines) {
      EngineStats stats;
      if (!Call(sysman_.engine_activity, engine.handle, &stats)) continue;
      drm::KeepHighest(readings.*engine.reading,
                       drm::WithoutSkew(engine.rate.Update(AsReal(stats.active), AsReal(stats.time), now)));
    }
  }

  void ReadMemory(GpuReadings& readings) {
    double total_bytes = 0;
    double free_bytes = 0;
    for (Handle memory : inventory_.memories) {
      MemoryState state;
      if (!Call(sysman_.memory_state, memory, &state)) return;
      total_bytes += static_cast<double>(state.size_bytes);
      free_bytes += static_cast<double>(state.free_bytes);
    }
    if (total_bytes == 0) return;
    readings.memory_total_bytes = total_bytes;
    // The kernel tells a process without CAP_PERFMON that all is free, which is never so.
    if (free_bytes == total_bytes) return;
    readings.memory_free_bytes = free_bytes;
    readings.memory_used_bytes = total_bytes - free_bytes;
  }

  void ReadPower(MonotonicTime now, GpuReadings& readings) {
    if (!inventory_.power) return;
    if (EnergyCounter energy; Call(sysman_.energy, inventory_.power, &energy)) {
      readings.energy_joules = static_cast<double>(energy.microjoules) / 1e6;
      readings.power_watts = power_.Update(AsReal(energy.microjoules), AsReal(energy.time_us), now);
    }
    for (const PowerLimit& limit : Items<PowerLimit>(sysman_.power_limits, inventory_.power)) {
      const bool is_cap = limit.level == kSustainedLimit && limit.unit == kLimitInMilliwatts;
      if (is_cap && limit.is_enabled != 0 && limit.limit > 0) readings.power_limit_watts = limit.limit / 1e3;
    }
  }

  void ReadClocks(GpuReadings& readings) {
    for (const Part& clock : inventory_.clocks) {
      FrequencyState state;
      if (!Call(sysman_.clock_state, clock.handle, &state)) continue;
      // As in sysfs, a GPU that dozes at this instant says 0.
      const double mhz = state.actual_mhz == 0 ? state.requested_mhz : state.actual_mhz;
      if (mhz >= 0) drm::KeepHighest(readings.*clock.reading, mhz * 1e6);
      if (clock.reading == &GpuReadings::graphics_clock_hertz) AddThrottles(state.throttle_reasons, readings);
    }
  }

  void ReadCooling(GpuReadings& readings) {
    for (const Part& sensor : inventory_.sensors) {
      if (double celsius = 0; Call(sysman_.temperature, sensor.handle, &celsius))
        drm::KeepHighest(readings.*sensor.reading, celsius);
    }
    for (Handle fan : inventory_.fans) {
      std::int32_t speed = -1;
      if (Call(sysman_.fan_state, fan, kFanRpm, &speed) && speed >= 0)
        drm::KeepHighest(readings.fan_rpm, speed);
      if (Call(sysman_.fan_state, fan, kFanPercent, &speed) && speed >= 0)
        drm::KeepHighest(readings.fan_ratio, speed / 100.0);
    }
  }

  void ReadPci(MonotonicTime now, GpuReadings& readings) {
    PciStats stats;
    if ((pci_.counts_bytes == 0 && pci_.counts_replays == 0) || !Call(sysman_.pci_stats, device_, &stats))
      return;
    if (pci_.counts_replays != 0) readings.pcie_replays = AsReal(stats.replays);
    if (pci_.counts_bytes == 0) return;
    const double seconds = static_cast<double>(stats.time_us) / 1e6;
    readings.pcie_received_bytes = AsReal(stats.received_bytes);
    readings.pcie_transmitted_bytes = AsReal(stats.sent_bytes);
    readings.pcie_receive_bytes_per_second = received_.Update(readings.pcie_received_bytes, seconds, now);
    readings.pcie_transmit_bytes_per_second = sent_.Update(readings.pcie_transmitted_bytes, seconds, now);
  }

  Sysman sysman_;
  Handle device_;
  PciProperties pci_;
  Inventory inventory_;
  bool has_inventory_ = false;
  drm::Rate power_;
  drm::Rate received_;
  drm::Rate sent_;
  Report* report_ = nullptr;    // of the Read under way
  std::optional<Error> fatal_;  // likewise
};

}  // namespace

std::unique_ptr<GpuReader> MakeReader(const Sysman& sysman, Handle device, const PciProperties& pci) {
  return std::make_unique<Reader>(sysman, device, pci);
}

}  // namespace rigwatch::sources::level_zero
