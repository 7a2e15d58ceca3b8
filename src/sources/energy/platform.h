#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/energy.h"

namespace rigwatch::sources {

// The file that holds the whole machine's power in microwatts, if it has an ACPI power meter.
// Finding it cannot block, but reading it can: the firmware may ask the BMC.
std::optional<std::string> FindPlatformPowerFile(const std::string& hwmon_directory);

// /proc/cpuinfo.
std::vector<Processor> ParseProcessors(std::string_view text);

}  // namespace rigwatch::sources
