#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/sensors.h"
#include "sources/report.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitSensorDevices = 1024;

struct HwmonChip {
  std::string directory;
  std::string id;
  std::optional<std::string> name;
  bool can_sleep = false;
};

// The chips under /sys/class/hwmon, each with an id of its own. It asks no hardware, and so cannot block.
std::vector<HwmonChip> FindHwmonChips(const std::string& directory, Report& report);

// May block. A GPU or drive that is asleep is left so, and has no sensors.
SensorChip ReadHwmonChip(const HwmonChip& chip, Report& report);

struct SensorFileName {
  std::string_view type;
  std::uint32_t number = 0;
  std::string_view attribute;
};

// "temp1_crit"; nothing for a file that is not a sensor's.
std::optional<SensorFileName> ParseSensorFileName(std::string_view name);

}  // namespace rigwatch::sources
