#include "heads/run/usage.h"

#include <algorithm>

#include "base/format.h"
#include "base/utf8.h"
#include "heads/json_text.h"

namespace rigwatch::heads {
namespace {

namespace json = boost::json;

std::string Bytes(double bytes) {
  constexpr double kMib = 1 << 20;
  return bytes < 1024 * kMib ? Format("{:.1f} MiB", bytes / kMib) : Format("{:.2f} GiB", bytes / kMib / 1024);
}
std::string Percent(double ratio) { return Format("{:.1f} %", ratio * 100); }
std::string Joules(double joules) { return Format("{:.1f} J", joules); }

std::string Row(std::string_view title, std::string_view text) { return Format("{:<15}{}\n", title, text); }

std::string Row(std::string_view title, const Real& whole, const Real& of_command,
                std::string (*describe)(double), std::string_view remark = "") {
  const std::string text = whole ? describe(*whole) + std::string(remark) : "not measured";
  return Row(title, of_command ? Format("{:<22} the command: {}", text, describe(*of_command)) : text);
}

// Reasons overlap, so their sum could be longer than the run.
Real LongestThrottle(const GpuUsage& gpu) { return std::ranges::max(gpu.throttled_seconds); }

std::string ThrottleText(const GpuUsage& gpu) {
  std::string text;
  for (std::size_t i = 0; i < kThrottleNames.size(); ++i) {
    if (gpu.throttled_seconds[i] > 0.0)
      text +=
          Format("{}{:.2f} s by {}", text.empty() ? "" : ", ", *gpu.throttled_seconds[i], kThrottleNames[i]);
  }
  if (!text.empty()) return text;
  return LongestThrottle(gpu) ? "0 s" : "not measured";
}

json::value Number(const Real& value) { return value ? json::value(*value) : json::value(); }
json::value Whole(const Real& value) {
  return value ? json::value(static_cast<std::uint64_t>(*value)) : json::value();
}

json::object GpuJson(const GpuUsage& gpu) {
  json::object throttles;
  for (std::size_t i = 0; i < kThrottleNames.size(); ++i)
    throttles[kThrottleNames[i]] = Number(gpu.throttled_seconds[i]);
  return {{"id", JsonText(gpu.id)},
          {"name", JsonText(gpu.name)},
          {"vendor", Name(gpu.vendor)},
          {"index", gpu.index},
          {"pci_address", JsonText(gpu.pci_address)},
          {"utilization", Number(gpu.mean_busy_ratio)},
          {"peak_memory_bytes", Whole(gpu.peak_memory_bytes)},
          {"energy_joules", Number(gpu.joules)},
          {"energy_is_estimated", gpu.joules_are_estimated},
          {"throttled_seconds", Number(LongestThrottle(gpu))},
          {"throttled_seconds_by_reason", std::move(throttles)},
          {"command_utilization", Number(gpu.command_mean_busy_ratio)},
          {"command_peak_memory_bytes", Whole(gpu.command_peak_memory_bytes)},
          {"command_energy_joules", Number(gpu.command_joules)}};
}

}  // namespace

std::string UsageText(const Usage& usage) {
  const Ending& ending = usage.ending;
  std::string text = "\n";
  text += Row("Exit", ending.signal == 0 ? std::to_string(ending.exit_code)
                                         : Format("killed by signal {}", ending.signal));
  text += Row("Wall time", Format("{:.2f} s", ending.wall_seconds));
  text += Row("CPU time",
              Format("{:.2f} s ({:.2f} user, {:.2f} system)", ending.user_seconds + ending.system_seconds,
                     ending.user_seconds, ending.system_seconds));
  text += Row("Peak memory", Bytes(static_cast<double>(usage.peak_memory_bytes)));
  if (usage.cpu_joules) text += Row("CPU energy", usage.cpu_joules, usage.command_cpu_joules, Joules);
  for (const GpuUsage& gpu : usage.gpus) {
    text += Row(Format("GPU {}", gpu.index), ToPrintable(Format("{} at {}", gpu.name, gpu.pci_address)));
    text += Row("  Utilization", gpu.mean_busy_ratio, gpu.command_mean_busy_ratio, Percent);
    text += Row("  Peak memory", gpu.peak_memory_bytes, gpu.command_peak_memory_bytes, Bytes);
    text += Row("  Energy", gpu.joules, gpu.command_joules, Joules,
                gpu.joules_are_estimated ? ", estimated" : "");
    text += Row("  Throttled", ThrottleText(gpu));
  }
  for (const Gap& gap : usage.gaps)
    text += Row("Not measured", ToPrintable(Format("{}: {}", gap.what, gap.why)));
  return text;
}

std::string UsageJson(const Usage& usage, const std::vector<std::string>& command) {
  constexpr int kFormatVersion = 1;
  const Ending& ending = usage.ending;
  json::array arguments;
  json::array gpus;
  json::array gaps;
  for (const std::string& argument : command) arguments.push_back(JsonText(argument));
  for (const GpuUsage& gpu : usage.gpus) gpus.emplace_back(GpuJson(gpu));
  for (const Gap& gap : usage.gaps)
    gaps.emplace_back(json::object{{"what", JsonText(gap.what)}, {"why", JsonText(gap.why)}});
  return ToJsonLine(json::object{{"version", kFormatVersion},
                                 {"command", std::move(arguments)},
                                 {"exit_code", ending.exit_code},
                                 {"signal", ending.signal == 0 ? json::value() : json::value(ending.signal)},
                                 {"wall_seconds", ending.wall_seconds},
                                 {"cpu_seconds", ending.user_seconds + ending.system_seconds},
                                 {"user_seconds", ending.user_seconds},
                                 {"system_seconds", ending.system_seconds},
                                 {"peak_memory_bytes", usage.peak_memory_bytes},
                                 {"processes_left", usage.processes_left},
                                 {"cpu_energy_joules", Number(usage.cpu_joules)},
                                 {"command_cpu_energy_joules", Number(usage.command_cpu_joules)},
                                 {"gpus", std::move(gpus)},
                                 {"not_measured", std::move(gaps)}});
}

}  // namespace rigwatch::heads
