#include "sources/host/hwmon.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/clock.h"
#include "base/files.h"
#include "base/format.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitFilesPerChip = 4096;

constexpr auto kSensorTypes = std::to_array<std::string_view>({
    "temp",
    "fan",
    "pwm",
    "in",
    "cpu",
    "curr",
    "power",
    "energy",
    "humidity",
    "intrusion",
    "freq",
    "vrm",
    "beep_enable",
    "update_interval",
});

// The ACPI power meter describes itself in these; its accuracy is like "90.0%".
constexpr auto kAttributesInWords =
    std::to_array<std::string_view>({"accuracy", "model_number", "serial_number", "oem_info"});

// Drivers that resume their device to answer.
constexpr auto kChipsThatWake =
    std::to_array<std::string_view>({"amdgpu", "radeon", "nouveau", "i915", "xe", "nvme"});

std::string_view LastComponent(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// "platform_coretemp_0", from the device and its parent. hwmonN is a last resort: it changes at reboot.
std::string BaseId(const HwmonChip& chip) {
  if (const auto device = RealPath(chip.directory + "/device")) {
    const std::string own = SensorSlug(LastComponent(*device));
    const std::string parent =
        SensorSlug(LastComponent(std::string_view(*device).substr(0, device->rfind('/'))));
    if (!own.empty()) return parent.empty() ? own : parent + "_" + own;
  }
  const std::string name = SensorSlug(chip.name.value_or(""));
  return name.empty() ? SensorSlug(LastComponent(chip.directory)) : name;
}

// Adds `suffix_of(chip)` to each id that more than one chip has.
template <typename SuffixOf>
void TellApart(std::vector<HwmonChip>& chips, SuffixOf suffix_of) {
  std::map<std::string, int> id_counts;
  std::map<std::string, int> suffixed_counts;
  for (const HwmonChip& chip : chips) {
    ++id_counts[chip.id];
    ++suffixed_counts[chip.id + "_" + suffix_of(chip)];
  }
  for (HwmonChip& chip : chips) {
    const std::string suffixed = chip.id + "_" + suffix_of(chip);
    if (id_counts[chip.id] > 1 && suffixed_counts[suffixed] == 1 && !suffixed.ends_with('_'))
      chip.id = suffixed;
  }
}

bool IsAsleep(const HwmonChip& chip) {
  if (std::ranges::find(kChipsThatWake, chip.name.value_or("")) == kChipsThatWake.end()) return false;
  // An NVMe chip hangs off the controller, whose own parent is the PCI device.
  return std::ranges::any_of(std::array{"/device", "/device/device"}, [&](const char* device) {
    const auto status = ReadAttribute(chip.directory + device + "/power/runtime_status");
    return status && (*status == "suspended" || *status == "suspending");
  });
}

using SensorMap = std::map<std::pair<std::string, std::uint32_t>, Sensor>;

void ReadSensorFiles(const std::string& directory, SensorMap& sensors, Report& report) {
  const auto files = report.Optional(ListDirectory(directory, kLimitFilesPerChip));
  for (const std::string& file : files.value_or(std::vector<std::string>())) {
    const auto name = ParseSensorFileName(file);
    if (!name) continue;
    const std::string path = Format("{}/{}", directory, file);
    Sensor& sensor = sensors[{std::string(name->type), name->number}];
    sensor.type = name->type;
    sensor.number = name->number;
    if (name->attribute == "label") {
      sensor.label = report.Optional(ReadAttribute(path));
      continue;
    }
    if (sensor.Find(name->attribute) || std::ranges::count(kAttributesInWords, name->attribute) > 0) continue;
    const auto value = ReadIntegerAttribute(path);
    if (value) {
      sensor.attributes.push_back({std::string(name->attribute), *value});
    } else if (value.error().system_code != EISDIR) {  // every device has a directory named "power"
      report.Lacks(value.error());
    }
  }
}

}  // namespace

std::optional<SensorFileName> ParseSensorFileName(std::string_view name) {
  SensorFileName parsed{.type = name.substr(0, name.find_first_of("0123456789"))};
  if (std::ranges::find(kSensorTypes, parsed.type) == kSensorTypes.end()) return std::nullopt;
  name.remove_prefix(parsed.type.size());
  if (name.empty()) return parsed;
  const auto number = ParseInteger<std::uint32_t>(TakeUntil(name, '_'));
  if (!number) return std::nullopt;
  parsed.number = *number;
  parsed.attribute = name;
  return parsed;
}

std::vector<HwmonChip> FindHwmonChips(const std::string& directory, Report& report) {
  std::vector<HwmonChip> chips;
  std::uint64_t dropped = 0;
  for (const std::string& entry :
       report.Optional(ListDirectory(directory)).value_or(std::vector<std::string>())) {
    HwmonChip chip{.directory = Format("{}/{}", directory, entry)};
    if (!IsDirectory(chip.directory)) continue;
    if (chips.size() == kLimitSensorDevices) {
      ++dropped;
      continue;
    }
    if (const auto name = ReadAttribute(chip.directory + "/name"); name && !name->empty()) chip.name = *name;
    chip.id = BaseId(chip);
    const auto control = ReadAttribute(chip.directory + "/device/power/control");
    chip.can_sleep =
        control && *control == "auto" && std::ranges::count(kChipsThatWake, chip.name.value_or("")) > 0;
    chips.push_back(std::move(chip));
  }
  report.OverLimit(dropped, "sensor chips", kLimitSensorDevices);
  TellApart(chips, [](const HwmonChip& chip) { return SensorSlug(chip.name.value_or("")); });
  TellApart(chips, [](const HwmonChip& chip) { return SensorSlug(LastComponent(chip.directory)); });
  return chips;
}

SensorChip ReadHwmonChip(const HwmonChip& chip, Report& report) {
  SensorChip result{.id = chip.id, .name = chip.name, .observed_unix_ns = UnixNanosecondsNow()};
  if (IsAsleep(chip)) {
    report.Note(chip.directory + ": the device is asleep, and is left so");
    return result;
  }
  SensorMap sensors;
  ReadSensorFiles(chip.directory, sensors, report);
  // Old drivers keep their files on the device.
  if (IsDirectory(chip.directory + "/device")) ReadSensorFiles(chip.directory + "/device", sensors, report);
  for (auto& [key, sensor] : sensors) {
    if (!sensor.attributes.empty()) report.GaveReadings();
    if (!sensor.attributes.empty() || sensor.label) result.sensors.push_back(std::move(sensor));
  }
  return result;
}

}  // namespace rigwatch::sources
