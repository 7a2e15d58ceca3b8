#include <algorithm>
#include <array>

#include "metrics/node/sections.h"

namespace rigwatch::metrics::node {
namespace {

// How node_exporter names and scales an hwmon attribute.
struct Unit {
  std::string_view suffix;
  std::uint8_t decimal_places = 0;
  bool is_counter = false;
};

Unit UnitOf(std::string_view type, std::string_view attribute) {
  if (attribute == "fault" || attribute == "alarm") return {};
  if (attribute == "beep") return {"_enabled"};
  if (type == "in" || type == "cpu") return {"_volts", 3};
  if (type == "temp" && attribute != "type") return {"_celsius", 3};
  if (type == "curr") return {"_amps", 3};
  if (type == "energy") return {"_joule", 6, true};
  if (type == "humidity") return {"", 6};
  if (type == "power")
    return attribute.starts_with("average_interval") ? Unit{"_seconds", 3} : Unit{"_watt", 6};
  constexpr auto kFanSpeeds = std::to_array<std::string_view>({"input", "min", "max", "target"});
  if (type == "fan" && std::ranges::find(kFanSpeeds, attribute) != kFanSpeeds.end()) return {"_rpm"};
  return {};
}

class SensorSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const auto& chip : snapshot.sensors.chips) {
      const LabelSet chip_labels = Intern({{kChip, chip->id}});
      if (const std::string name = SensorSlug(chip->name.value_or("")); !name.empty()) {
        chip_names_.Add({chip_labels, Intern({{"chip_name", name}})}, 1);
      }
      for (const Sensor& sensor : chip->sensors) FillSensor(chip_labels, sensor);
    }
    for (const ThermalZone& zone : snapshot.sensors.zones) {
      zone_.Add(Intern({{"type", zone.type}, {"zone", zone.number}}), Value::Decimal(zone.millicelsius, 3));
    }
    for (const CoolingDevice& device : snapshot.sensors.cooling_devices) {
      const LabelSet labels = Intern({{"name", device.number}, {"type", device.type}});
      cooling_state_.Add(labels, device.state);
      cooling_max_state_.Add(labels, device.max_state);
    }
  }

 private:
  static constexpr std::string_view kChip = "chip";
  static constexpr std::string_view kSensor = "sensor";

  void FillSensor(LabelSet chip, const Sensor& sensor) {
    const std::string channel = sensor.type + std::to_string(sensor.number);
    const Labels labels(chip, Intern({{kSensor, channel}}));
    if (sensor.label) sensor_label_.Add({chip, Intern({{"label", *sensor.label}, {kSensor, channel}})}, 1);

    if (sensor.type == "beep_enable") {
      beep_.Add(labels, sensor.Find(""));
    } else if (sensor.type == "vrm") {
      regulator_.Add(labels, sensor.Find(""));
    } else if (sensor.type == "update_interval") {
      update_interval_.Add(labels, Decimal(sensor.Find(""), 3));
    } else if (sensor.type == "freq") {
      if (sensor.label)
        frequency_.Add({chip, Intern({{kSensor, SensorSlug(*sensor.label)}})},
                       Decimal(sensor.Find("input"), 6));
    } else {
      for (const SensorAttribute& attribute : sensor.attributes) FillAttribute(labels, sensor, attribute);
    }
  }

  void FillAttribute(Labels labels, const Sensor& sensor, const SensorAttribute& attribute) {
    const Unit unit = UnitOf(sensor.type, attribute.name);
    // `input` is the main reading and goes unnamed, unless a file with no attribute has that place.
    const bool is_main = attribute.name.empty() || (attribute.name == "input" && !sensor.Find(""));
    if (is_main && !sensor.IsSound()) return;
    reading_ = sensor.type;
    if (!is_main) reading_.append("_").append(SensorSlug(attribute.name));
    reading_ += unit.suffix;
    AddNamed(unit.is_counter ? counters_ : gauges_, reading_, labels,
             Value::Decimal(attribute.raw_value, unit.decimal_places));
  }

  std::string reading_;
  Family& gauges_ =
      Gauge("node_hwmon_<type_attribute_unit>", "An hwmon reading or setting.", {kChip, kSensor});
  Family& counters_ =
      Counter("node_hwmon_<energy_attribute_joule>_total", "An hwmon energy counter.", {kChip, kSensor});
  Family& chip_names_ = Gauge("node_hwmon_chip_names", "1, with the chip's name.", {kChip, "chip_name"});
  Family& sensor_label_ =
      Gauge("node_hwmon_sensor_label", "1, with the sensor's label.", {kChip, "label", kSensor});
  Family& beep_ = Gauge("node_hwmon_beep_enabled", "1 if the chip may beep, else 0.", {kChip, kSensor});
  Family& regulator_ =
      Gauge("node_hwmon_voltage_regulator_version", "Version of the voltage regulator.", {kChip, kSensor});
  Family& update_interval_ =
      Gauge("node_hwmon_update_interval_seconds", "Time between the chip's own readings.", {kChip, kSensor});
  Family& frequency_ = Gauge("node_hwmon_freq_freq_mhz", "A clock, in megahertz.", {kChip, kSensor});
  Family& zone_ =
      Gauge("node_thermal_zone_temp", "Temperature of a thermal zone, in degrees Celsius.", {"type", "zone"});
  Family& cooling_state_ =
      Gauge("node_cooling_device_cur_state", "Present step of a cooling device.", {"name", "type"});
  Family& cooling_max_state_ =
      Gauge("node_cooling_device_max_state", "Highest step of a cooling device.", {"name", "type"});
};

}  // namespace

void AddSensorSections(Vocabulary& vocabulary) { vocabulary.AddSection<SensorSection>(SourceId::kSensors); }

}  // namespace rigwatch::metrics::node
