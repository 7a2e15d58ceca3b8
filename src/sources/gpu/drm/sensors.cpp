#include "sources/gpu/drm/sensors.h"

#include <algorithm>

#include "base/files.h"

namespace rigwatch::sources::drm {
namespace {

constexpr std::size_t kLimitEntries = 4096;
constexpr std::string_view kLabelSuffix = "_label";

}  // namespace

void Sensors::Find(std::string_view chip_name) {
  if (!directory_.empty() && IsDirectory(files_.Path(directory_))) return;
  directory_.clear();
  labelled_.clear();
  const auto chips = ListDirectory(files_.Path("hwmon"), kLimitEntries);
  if (!chips) return;
  const auto chip = std::ranges::find_if(
      *chips, [&](const std::string& entry) { return files_.Text("hwmon/" + entry + "/name") == chip_name; });
  if (chip == chips->end()) return;
  const auto names = ListDirectory(files_.Path("hwmon/" + *chip), kLimitEntries);
  if (!names) return;
  directory_ = "hwmon/" + *chip + "/";
  for (const std::string& name : *names) {
    if (!name.ends_with(kLabelSuffix)) continue;
    labelled_.push_back({name.substr(0, name.size() - kLabelSuffix.size()), files_.Text(directory_ + name)});
  }
}

std::string Sensors::SensorWith(std::string_view type, std::string_view label) const {
  for (const Labelled& entry : labelled_) {
    if (entry.label == label && entry.sensor.starts_with(type)) return entry.sensor;
  }
  if (!label.empty()) return {};
  const std::string first = std::string(type) + "1";
  return std::ranges::count(labelled_, first, &Labelled::sensor) == 0 ? first : "";
}

Real Sensors::Read(std::string_view type, Words labels, Words attributes, double steps_per_unit) {
  if (directory_.empty()) return std::nullopt;
  for (const std::string_view label : labels) {
    const std::string sensor = SensorWith(type, label);
    if (sensor.empty()) continue;
    const std::string prefix = directory_ + sensor + "_";
    for (const std::string_view attribute : attributes) {
      if (const Real value = files_.Number(prefix + std::string(attribute), steps_per_unit)) return value;
    }
  }
  return std::nullopt;
}

}  // namespace rigwatch::sources::drm
