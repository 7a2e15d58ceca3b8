#include "sources/gpu/intel/engine_pmu.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources::intel {
namespace {

using Engines = std::vector<EnginePmu::Engine>;

// Both drivers number the classes alike. Copying and video enhancement are neither computing nor coding.
constexpr std::uint64_t kRenderClass = 0;
constexpr std::uint64_t kVideoClass = 2;
constexpr std::uint64_t kComputeClass = 4;
constexpr std::array kClasses = {kRenderClass, kVideoClass, kComputeClass};

constexpr unsigned kI915ClassShift = 12;
constexpr unsigned kXeInstanceShift = 12;
constexpr unsigned kXeClassShift = 20;
constexpr unsigned kXeGtShift = 60;
constexpr std::uint64_t kXeMostGts = 4;
constexpr std::uint64_t kXeMostInstances = 8;

constexpr std::size_t kLimitEvents = 1024;
constexpr std::string_view kIntegratedAddress = "0000:00:02.0";

struct Pmu {
  std::string directory;
  std::uint32_t type = 0;
  int cpu = 0;
};

Result<Pmu> FindPmu(const PciGpu& gpu, const std::string& root) {
  std::string name = gpu.driver + "_" + gpu.address;
  std::ranges::replace(name, ':', '_');
  if (gpu.driver == "i915" && gpu.address == kIntegratedAddress) name = "i915";
  Pmu pmu{.directory = root + "/sys/bus/event_source/devices/" + name};
  const auto type = ReadIntegerAttribute(pmu.directory + "/type");
  if (!type) return type.error();
  pmu.type = static_cast<std::uint32_t>(*type);
  if (const auto cpus = ReadAttribute(pmu.directory + "/cpumask"))
    pmu.cpu = ParseInteger<int>(cpus->substr(0, cpus->find_first_of(",-"))).value_or(0);
  return pmu;
}

// From "config=0x2000" or "event=0x02".
Result<std::uint64_t> EventCode(const Pmu& pmu, const std::string& event) {
  const std::string path = pmu.directory + "/events/" + event;
  const auto text = ReadAttribute(path);
  if (!text) return text.error();
  std::string_view digits = *text;
  TakeUntil(digits, '=');
  if (digits.starts_with("0x")) {
    if (const auto code = ParseInteger<std::uint64_t>(digits.substr(2), 16)) return *code;
  }
  return Error{path + ": does not describe an event", ENODATA};
}

Result<UniqueFd> OpenEvent(const Pmu& pmu, std::uint64_t config) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = pmu.type;
  attributes.config = config;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  const long fd = ::syscall(SYS_perf_event_open, &attributes, -1, pmu.cpu, -1, PERF_FLAG_FD_CLOEXEC);
  if (fd >= 0) return UniqueFd(static_cast<int>(fd));
  const int code = errno;
  const bool is_denied = code == EACCES || code == EPERM;
  return SystemError(pmu.directory + (is_denied ? " (needs CAP_PERFMON)" : ""), code);
}

Result<Engines> OpenI915Engines(const Pmu& pmu) {
  const auto events = ListDirectory(pmu.directory + "/events", kLimitEvents);
  if (!events) return events.error();
  Engines engines;
  for (const std::string& event : *events) {
    if (!event.ends_with("-busy")) continue;
    const auto config = EventCode(pmu, event);
    if (!config) return config.error();
    const std::uint64_t engine_class = *config >> kI915ClassShift;
    if (std::ranges::count(kClasses, engine_class) == 0) continue;
    auto active = OpenEvent(pmu, *config);
    if (!active) return active.error();
    engines.push_back({.is_media = engine_class == kVideoClass, .active = std::move(*active)});
  }
  return engines;
}

// xe lists its engines only to a client of the device, so each that could exist is tried.
Result<Engines> OpenXeEngines(const Pmu& pmu) {
  const auto active_code = EventCode(pmu, "engine-active-ticks");
  if (!active_code) return active_code.error();
  const auto total_code = EventCode(pmu, "engine-total-ticks");
  if (!total_code) return total_code.error();
  Engines engines;
  for (const std::uint64_t engine_class : kClasses) {
    for (std::uint64_t place = 0; place < kXeMostGts * kXeMostInstances; ++place) {
      const std::uint64_t engine = (place / kXeMostInstances) << kXeGtShift | engine_class << kXeClassShift |
                                   (place % kXeMostInstances) << kXeInstanceShift;
      auto active = OpenEvent(pmu, engine | *active_code);
      if (!active) {
        const int code = active.error().system_code;
        if (code == ENOENT || code == EINVAL) continue;
        return active.error();
      }
      auto total = OpenEvent(pmu, engine | *total_code);
      if (!total) return total.error();
      engines.push_back({.is_media = engine_class == kVideoClass,
                         .active = std::move(*active),
                         .total = std::move(*total)});
    }
  }
  return engines;
}

struct EventReading {
  Real count;
  Real open_ns;
};

EventReading ReadEvent(const UniqueFd& event) {
  std::array<std::uint64_t, 2> values{};
  if (::read(event.get(), values.data(), sizeof values) != sizeof values) return {};
  return {.count = static_cast<double>(values[0]), .open_ns = static_cast<double>(values[1])};
}

}  // namespace

Result<EnginePmu> EnginePmu::Open(const PciGpu& gpu, const std::string& root) {
  const auto pmu = FindPmu(gpu, root);
  if (!pmu) return pmu.error();
  auto engines = gpu.driver == "xe" ? OpenXeEngines(*pmu) : OpenI915Engines(*pmu);
  if (!engines) return engines.error();
  if (engines->empty()) return Error{pmu->directory + ": counts no engines", ENODATA};
  return EnginePmu(std::move(*engines));
}

void EnginePmu::Read(MonotonicTime now, GpuReadings& readings) {
  for (Engine& engine : engines_) {
    const EventReading active = ReadEvent(engine.active);
    const Real total = engine.total ? ReadEvent(engine.total).count : active.open_ns;
    drm::KeepHighest(engine.is_media ? readings.encoder_busy_ratio : readings.busy_ratio,
                     drm::WithoutSkew(engine.share.Update(active.count, total, now)));
  }
}

}  // namespace rigwatch::sources::intel
