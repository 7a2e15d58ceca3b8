#include "sources/host/sensors.h"

#include <map>

#include "base/files.h"
#include "sources/host/hwmon.h"
#include "sources/host/kernel_text.h"

namespace rigwatch::sources {
namespace {

constexpr Duration kDiscoveryInterval = std::chrono::seconds(10);

struct NumberedDirectory {
  std::string directory;
  std::uint32_t number = 0;
};

std::optional<ThermalZone> ReadZone(const NumberedDirectory& zone, Report& report) {
  const Level millicelsius = report.Optional(ReadIntegerAttribute(zone.directory + "/temp"));
  if (!millicelsius) return std::nullopt;
  // The kernel's mark for "no temperature" is -274 degrees.
  if (*millicelsius <= kAbsoluteZeroMillicelsius) {
    report.Note(zone.directory + "/temp: is below absolute zero");
    return std::nullopt;
  }
  report.GaveReadings();
  return ThermalZone{zone.number, report.Optional(ReadAttribute(zone.directory + "/type")).value_or(""),
                     *millicelsius};
}

std::vector<CoolingDevice> ReadCoolingDevices(const std::vector<NumberedDirectory>& found, Report& report) {
  std::vector<CoolingDevice> devices;
  for (const auto& [directory, number] : found) {
    devices.push_back({.number = number,
                       .type = report.Optional(ReadAttribute(directory + "/type")).value_or(""),
                       .state = report.Optional(ReadIntegerAttribute(directory + "/cur_state")),
                       .max_state = report.Optional(ReadIntegerAttribute(directory + "/max_state"))});
    if (devices.back().state) report.GaveReadings();
  }
  return devices;
}

// Devices that are each read by a call of their own, so that one that hangs costs no other.
template <typename Device, typename Reading>
class SlowDevices {
 public:
  void Replace(const std::vector<Device>& found) {
    for (auto& [directory, entry] : entries_) entry.device.reset();
    for (const Device& device : found) {
      Entry& entry = entries_[device.directory];
      entry.device = device;
      if constexpr (requires { device.can_sleep; })
        entry.call.SetPace(device.can_sleep ? Pace::kSeldom : Pace::kBudgeted);
    }
    std::erase_if(entries_,
                  [](const auto& item) { return !item.second.device && !item.second.call.is_outstanding(); });
  }

  void Start(MonotonicTime now, OffLoop& off_loop, Reading (*read)(const Device&, Report&)) {
    for (auto& [directory, entry] : entries_) {
      if (!entry.device || !entry.call.IsDue(now)) continue;
      entry.call.Start(off_loop,
                       [device = *entry.device, read](Report& report) { return read(device, report); });
    }
  }

  template <typename Visitor>
  void ForEachReading(MonotonicTime now, Report& report, Visitor visit) const {
    for (const auto& [directory, entry] : entries_) {
      if (!entry.device) continue;
      if (auto reading = entry.call.Latest(now, directory, report)) visit(std::move(reading));
    }
  }

 private:
  struct Entry {
    std::optional<Device> device;  // empty once it has gone, while its last call is outstanding
    SlowCall<Reading> call;
  };
  std::map<std::string, Entry> entries_;
};

class SensorsSource final : public Source {
 public:
  explicit SensorsSource(Machine& machine)
      : options_(machine.options()),
        hwmon_directory_(machine.Path("/sys/class/hwmon")),
        thermal_directory_(machine.Path("/sys/class/thermal")) {}

  void Start(MonotonicTime now, OffLoop& off_loop) override {
    if (now >= next_discovery_) Discover(now);
    chips_.Start(now, off_loop, ReadHwmonChip);
    zones_.Start(now, off_loop, ReadZone);
    if (!coolers_.empty() && cooler_call_.IsDue(now)) {
      cooler_call_.Start(
          off_loop, [coolers = coolers_](Report& report) { return ReadCoolingDevices(coolers, report); });
    }
  }

  void Read(Snapshot& snapshot, Report& report) override {
    const MonotonicTime now = snapshot.observed_at;
    Sensors& sensors = snapshot.sensors;
    sensors.chips.clear();
    sensors.zones.clear();
    sensors.cooling_devices.clear();
    chips_.ForEachReading(now, report, [&](auto chip) { sensors.chips.push_back(std::move(chip)); });
    zones_.ForEachReading(now, report, [&](const auto& zone) {
      if (*zone) sensors.zones.push_back(**zone);
    });
    if (const auto coolers =
            coolers_.empty() ? nullptr : cooler_call_.Latest(now, thermal_directory_, report)) {
      sensors.cooling_devices = *coolers;
    }
    report.Merge(discovery_report_);
  }

 private:
  void Discover(MonotonicTime now) {
    next_discovery_ = now + kDiscoveryInterval;
    Report& report = discovery_report_ = {};

    std::vector<HwmonChip> chips = FindHwmonChips(hwmon_directory_, report);
    const bool has_chips = !chips.empty();
    std::erase_if(chips, [&](const HwmonChip& chip) {
      const bool is_held_back = chip.name == "drivetemp" && !options_.read_drive_temperatures;
      if (is_held_back)
        report.Note(chip.directory + ": reading it could spin up the drive; see sensors.drive_temperatures");
      return is_held_back || !options_.sensor_chips.Allows(chip.id);
    });
    chips_.Replace(chips);

    std::vector<NumberedDirectory> zones;
    coolers_.clear();
    std::uint64_t dropped = 0;
    const auto add = [&](std::vector<NumberedDirectory>& list, std::string_view prefix,
                         const std::string& name) {
      const auto number = NumberAfter(prefix, name);
      if (number && list.size() < kLimitSensorDevices) {
        list.push_back({Format("{}/{}", thermal_directory_, name), *number});
      } else if (number) {
        ++dropped;
      }
    };
    for (const std::string& name :
         report.Optional(ListDirectory(thermal_directory_)).value_or(std::vector<std::string>())) {
      add(zones, "thermal_zone", name);
      add(coolers_, "cooling_device", name);
    }
    report.OverLimit(dropped, "thermal devices", kLimitSensorDevices);
    zones_.Replace(zones);
    if (!has_chips && zones.empty()) report.Note("this machine has no hwmon chip and no thermal zone");
  }

  const Options& options_;
  std::string hwmon_directory_;
  std::string thermal_directory_;
  MonotonicTime next_discovery_;
  Report discovery_report_;
  SlowDevices<HwmonChip, SensorChip> chips_;
  SlowDevices<NumberedDirectory, std::optional<ThermalZone>> zones_;
  // There is one for each core, so they share a call.
  std::vector<NumberedDirectory> coolers_;
  SlowCall<std::vector<CoolingDevice>> cooler_call_;
};

}  // namespace

std::unique_ptr<Source> MakeSensorsSource(Machine& machine) {
  return std::make_unique<SensorsSource>(machine);
}

}  // namespace rigwatch::sources
