#include "sources/host/cpu_hardware.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/format.h"
#include "sources/host/proc_stat.h"

namespace rigwatch::sources {
namespace {

constexpr auto kClockFiles = std::to_array<std::pair<const char*, Count CpuClock::*>>({
    {"cpuinfo_cur_freq", &CpuClock::hardware_khz},
    {"cpuinfo_min_freq", &CpuClock::hardware_min_khz},
    {"cpuinfo_max_freq", &CpuClock::hardware_max_khz},
    {"scaling_cur_freq", &CpuClock::scaling_khz},
    {"scaling_min_freq", &CpuClock::scaling_min_khz},
    {"scaling_max_freq", &CpuClock::scaling_max_khz},
});

std::vector<std::uint32_t> CoreNumbers(const std::string& directory) {
  std::vector<std::uint32_t> numbers;
  if (const auto names = ListDirectory(directory)) {
    for (const std::string& name : *names) {
      if (const auto number = NumberAfter("cpu", name); number && numbers.size() < kLimitCores)
        numbers.push_back(*number);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

void ReadClock(const std::string& core, std::uint32_t number, CpuHardware& hardware, Report& report) {
  const std::string directory = core + "cpufreq/";
  if (!PathExists(directory)) return;
  CpuClock clock{.number = number};
  for (const auto& [file, member] : kClockFiles) {
    const auto khz = ReadIntegerAttribute(directory + file);
    if (!khz && khz.error().system_code == EBUSY) return;  // the core is offline
    if (const auto value = report.Optional(khz); value && *value > 0) clock.*member = *value;
  }
  clock.governor = report.Optional(ReadAttribute(directory + "scaling_governor"));
  clock.available_governors =
      SplitList(report.Optional(ReadAttribute(directory + "scaling_available_governors")).value_or(""), ' ');
  hardware.clocks.push_back(std::move(clock));
}

// Every thread of a core, and every core of a package, shows the same count; `seen` keeps it to one.
void ReadThrottles(const std::string& core, std::set<std::pair<std::int64_t, Level>>& seen,
                   CpuHardware& hardware, Report& report) {
  if (!PathExists(core + "thermal_throttle")) return;
  const Level package = report.Optional(ReadIntegerAttribute(core + "topology/physical_package_id"));
  const Level core_id = report.Optional(ReadIntegerAttribute(core + "topology/core_id"));
  if (!package || !core_id) return;
  for (const Level& part : {core_id, Level()}) {
    if (seen.contains({*package, part})) continue;
    const Level events = report.Optional(ReadIntegerAttribute(
        Format("{}thermal_throttle/{}_throttle_count", core, part ? "core" : "package")));
    if (!events || *events < 0) continue;
    seen.emplace(*package, part);
    hardware.throttles.push_back({*package, part, static_cast<std::uint64_t>(*events)});
  }
}

}  // namespace

bool HasCpuHardwareFiles(const std::string& directory) {
  return std::ranges::any_of(CoreNumbers(directory), [&](std::uint32_t number) {
    const std::string core = Format("{}/cpu{}/", directory, number);
    return PathExists(core + "cpufreq") || PathExists(core + "thermal_throttle");
  });
}

CpuHardware ReadCpuHardware(const std::string& directory, Report& report) {
  CpuHardware hardware{.observed_unix_ns = UnixNanosecondsNow()};
  std::set<std::pair<std::int64_t, Level>> seen_throttles;
  for (const std::uint32_t number : CoreNumbers(directory)) {
    const std::string core = Format("{}/cpu{}/", directory, number);
    ReadClock(core, number, hardware, report);
    ReadThrottles(core, seen_throttles, hardware, report);
  }
  if (!hardware.clocks.empty() || !hardware.throttles.empty()) report.GaveReadings();
  return hardware;
}

std::optional<std::vector<std::uint32_t>> ParseCpuList(std::string_view text) {
  std::set<std::uint32_t> numbers;
  for (const std::string& item : SplitList(text)) {
    std::string_view rest = item;
    const auto first = ParseInteger<std::uint32_t>(TakeUntil(rest, '-'));
    const auto last = item.find('-') == std::string::npos ? first : ParseInteger<std::uint32_t>(rest);
    if (!first || !last || *last < *first || *last >= kLimitCores) return std::nullopt;
    for (std::uint32_t number = *first; number <= *last; ++number) numbers.insert(number);
  }
  return std::vector(numbers.begin(), numbers.end());
}

}  // namespace rigwatch::sources
