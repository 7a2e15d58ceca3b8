#include "sources/energy/platform.h"

#include "base/files.h"
#include "base/format.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources {

std::optional<std::string> FindPlatformPowerFile(const std::string& hwmon_directory) {
  const auto chips = ListDirectory(hwmon_directory);
  if (!chips) return std::nullopt;
  std::vector<std::string> files;
  for (const std::string& chip : *chips) {
    // The driver keeps its files with the ACPI device.
    const std::string top = Format("{}/{}/", hwmon_directory, chip);
    const std::string folder = PathExists(top + "power1_average") ? top : top + "device/";
    auto name = ReadAttribute(top + "name");
    if (!name) name = ReadAttribute(folder + "name");
    if (!name || *name != "power_meter" || !PathExists(folder + "power1_average")) continue;
    // Grace has such a meter for each rail of each socket, and none for the machine.
    const auto purpose = ReadAttribute(folder + "power1_oem_info");
    if (!purpose || purpose->find("Socket") == std::string::npos) files.push_back(folder + "power1_average");
  }
  // Of several, nothing says which covers what.
  return files.size() == 1 ? std::optional(files.front()) : std::nullopt;
}

std::vector<Processor> ParseProcessors(std::string_view text) {
  constexpr auto kFields = std::to_array<std::pair<std::string_view, std::string Processor::*>>({
      {"processor", &Processor::number},
      {"vendor_id", &Processor::vendor},
      {"model name", &Processor::model},
      {"physical id", &Processor::package},
      {"core id", &Processor::core},
  });
  constexpr std::size_t kLimitProcessors = 8192;
  constexpr std::size_t kLimitTextBytes = 255;
  std::vector<Processor> processors;
  while (!text.empty()) {
    std::string_view value = TakeUntil(text, '\n');
    const std::string_view key = Trim(TakeUntil(value, ':'));
    if (key == "processor") {
      if (processors.size() == kLimitProcessors) break;
      processors.emplace_back();
    }
    for (const auto& [name, member] : kFields) {
      if (key == name && !processors.empty())
        processors.back().*member = Trim(value).substr(0, kLimitTextBytes);
    }
  }
  return processors;
}

}  // namespace rigwatch::sources
