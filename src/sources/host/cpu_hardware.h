#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/cpu.h"
#include "sources/report.h"

namespace rigwatch::sources {

// `directory` is /sys/devices/system/cpu.

// Whether any core has clocks or throttle counts. It opens no attribute, and so cannot block.
bool HasCpuHardwareFiles(const std::string& directory);

// May block: on some machines each current frequency takes 20 ms.
CpuHardware ReadCpuHardware(const std::string& directory, Report& report);

// "1,3-5". Nothing if it is malformed or names a core past the limit.
std::optional<std::vector<std::uint32_t>> ParseCpuList(std::string_view text);

}  // namespace rigwatch::sources
