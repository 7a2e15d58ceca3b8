#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sources/gpu/drm/device_files.h"

namespace rigwatch::sources::drm {

// A GPU's hwmon chip. Sensors are known by their labels, since their numbers differ between models.
class Sensors {
 public:
  using Words = std::initializer_list<std::string_view>;

  explicit Sensors(DeviceFiles& files) : files_(files) {}

  // Call it in each round: the chip comes later than the driver, and has a new number after a reload.
  void Find(std::string_view chip_name);

  // The first of `attributes` that answers, of the first of `labels` that has one. The label "" stands for
  // sensor 1 if that has no label.
  Real Read(std::string_view type, Words labels, Words attributes, double steps_per_unit = 1);

 private:
  struct Labelled {
    std::string sensor;  // "temp2"
    std::string label;
  };

  std::string SensorWith(std::string_view type, std::string_view label) const;

  DeviceFiles& files_;
  std::string directory_;  // "hwmon/hwmon2/", or empty
  std::vector<Labelled> labelled_;
};

}  // namespace rigwatch::sources::drm
