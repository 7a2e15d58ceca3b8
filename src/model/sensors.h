#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

inline constexpr std::int64_t kAbsoluteZeroMillicelsius = -273'150;

// One hwmon file, such as `temp1_crit`, in the unit that hwmon prescribes for it.
struct SensorAttribute {
  std::string name;  // "crit"; empty for a file such as `pwm1`
  std::int64_t raw_value = 0;
};

struct Sensor {
  std::string type;  // "temp", "fan", "in", ...
  std::uint32_t number = 0;
  std::optional<std::string> label;
  std::vector<SensorAttribute> attributes;

  Level Find(std::string_view attribute_name) const {
    for (const SensorAttribute& attribute : attributes) {
      if (attribute.name == attribute_name) return attribute.raw_value;
    }
    return std::nullopt;
  }

  // An open or shorted probe still gives a number.
  bool IsSound() const {
    return Find("fault").value_or(0) == 0 &&
           (type != "temp" || Find("input").value_or(0) > kAbsoluteZeroMillicelsius);
  }
};

struct SensorChip {
  std::string id;  // unique on the machine, and made from the device path so that it outlasts a reboot
  std::optional<std::string> name;
  std::int64_t observed_unix_ns = 0;
  std::vector<Sensor> sensors;
};

struct ThermalZone {
  std::uint32_t number = 0;
  std::string type;
  std::int64_t millicelsius = 0;
};

struct CoolingDevice {
  std::uint32_t number = 0;
  std::string type;
  Level state;
  Level max_state;
};

struct Sensors {
  std::vector<std::shared_ptr<const SensorChip>> chips;
  std::vector<ThermalZone> zones;
  std::vector<CoolingDevice> cooling_devices;
};

// Lower case, with `_` for each character outside [a-z0-9:] and none at either end.
std::string SensorSlug(std::string_view text);

}  // namespace rigwatch
