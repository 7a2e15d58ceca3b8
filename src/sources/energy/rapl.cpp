#include "sources/energy/rapl.h"

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitZones = 1024;
constexpr std::uint64_t kMostWatts = 4000;  // several times what any package draws

// From "package-1" or "package-1-die-0".
std::optional<std::uint32_t> PackageNumber(std::string_view name) {
  if (TakeUntil(name, '-') != "package") return std::nullopt;
  return ParseInteger<std::uint32_t>(TakeUntil(name, '-'));
}

std::optional<Zone> ZoneCalled(std::string_view name) {
  if (PackageNumber(name)) return Zone::kPackage;
  if (name.starts_with("psys")) return Zone::kPlatform;
  for (const Zone zone : {Zone::kDram, Zone::kCore, Zone::kUncore}) {
    if (name == Name(zone)) return zone;
  }
  return std::nullopt;
}

Duration TimeSuspended() {
  return Now().time_since_epoch() - std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace

void Rapl::Discover(Report& report) {
  if (has_zones()) return;
  // The same counter may show twice, and the one through MSRs is the one that every machine has.
  if (const auto names = ListDirectory(directory_, kLimitZones)) {
    for (const std::string_view prefix : {"intel-rapl:", "intel-rapl-mmio:"}) {
      for (const std::string& name : *names) {
        if (name.starts_with(prefix)) AddZone(name, report);
      }
    }
  } else if (names.error().system_code != ENOENT) {
    report.Problem(names.error());
    return;
  }
  if (!has_zones()) report.Note(directory_ + ": has no RAPL zone, as in most virtual machines and on Arm");
}

void Rapl::AddZone(const std::string& name, Report& report) {
  const std::string path = Format("{}/{}", directory_, name);
  const auto zone_name = report.Optional(ReadAttribute(path + "/name"));
  const auto zone = ZoneCalled(zone_name.value_or(""));
  if (!zone) return;
  // "intel-rapl:0:2" lies in "intel-rapl:0".
  const std::string top = name.substr(0, name.find(':', name.find(':') + 1));
  const std::string top_name =
      report.Optional(ReadAttribute(Format("{}/{}/name", directory_, top))).value_or("");
  const auto package = zone == Zone::kPlatform ? 0 : PackageNumber(top_name);
  // Each package may offer the one platform counter.
  const std::string identity = zone == Zone::kPlatform ? "psys" : Format("{}/{}", top_name, *zone_name);
  if (!package || std::ranges::count(known_zones_, identity) > 0) return;
  known_zones_.push_back(identity);

  auto reading = std::ranges::find_if(
      readings_, [&](const Reading& one) { return one.zone == zone && one.package == package; });
  if (reading == readings_.end()) {
    reading = readings_.insert(reading, {*zone, *package, path});
  } else {
    reading->path.clear();
  }
  const Level range_uj = report.Optional(ReadIntegerAttribute(path + "/max_energy_range_uj"));
  counters_.push_back(
      {.reading = static_cast<std::size_t>(reading - readings_.begin()),
       .file = KernelFile(path + "/energy_uj"),
       .range_uj = static_cast<std::uint64_t>(std::max<std::int64_t>(range_uj.value_or(0), 0))});
}

Result<> Rapl::Advance(Counter& counter, ByteBuffer& buffer) {
  const auto text = counter.file.Read(buffer);
  if (!text && text.error().system_code == EACCES)
    return Error{text.error().message + " (RAPL needs root, or CAP_DAC_READ_SEARCH)", EACCES};
  if (!text) return text.error();
  const Count raw_uj = ParseInteger<std::uint64_t>(Trim(*text));
  if (!raw_uj || (counter.range_uj > 0 && *raw_uj > counter.range_uj))
    return Error{counter.file.path() + ": does not hold a number within its range"};
  // A hypervisor may offer the counter and never move it.
  if (*raw_uj == 0 && counter.total_uj == 0 && counter.last_uj.value_or(0) == 0) {
    counter.last_uj = 0;
    return Error{counter.file.path() + ": has never counted", ENODATA};
  }
  const std::uint64_t last_uj = std::exchange(counter.last_uj, raw_uj).value_or(*raw_uj);
  const MonotonicTime now = Now();
  const double seconds = std::max(Seconds(now - std::exchange(counter.read_at, now)), 1.0);
  const std::uint64_t step_uj = UnwrappedStep(last_uj, *raw_uj, counter.range_uj);
  // A fall that no part could have reached by wrapping is a reset, or a dip.
  const bool is_wrap = counter.range_uj > 0 && step_uj <= ToMicrojoules(kMostWatts * seconds);
  if (*raw_uj >= last_uj || is_wrap) counter.total_uj += step_uj;
  return {};
}

const std::vector<Rapl::Reading>& Rapl::Read(ByteBuffer& buffer, Report& report) {
  // The counters start again when the machine wakes, which must not be taken for a wrap.
  const Duration time_suspended = TimeSuspended();
  const bool has_slept =
      time_suspended - std::exchange(time_suspended_, time_suspended) > std::chrono::seconds(1);
  for (Reading& reading : readings_) reading.total_uj = 0;
  for (Counter& counter : counters_) {
    if (has_slept) counter.last_uj.reset();
    Count& total_uj = readings_[counter.reading].total_uj;
    if (const auto advanced = Advance(counter, buffer); !advanced) {
      report.Problem(advanced.error());
      total_uj.reset();
    }
    if (total_uj) *total_uj += counter.total_uj;
  }
  return readings_;
}

std::optional<Duration> Rapl::LongestPause() const {
  // A microjoule at a watt takes a microsecond.
  constexpr std::uint64_t kShortestUs = 50'000;
  constexpr std::uint64_t kLongestUs = 60'000'000;
  std::optional<Duration> pause;
  for (const Counter& counter : counters_) {
    if (counter.last_uj.value_or(0) + counter.total_uj == 0 || counter.range_uj == 0) continue;
    const Duration own =
        std::chrono::microseconds(std::clamp(counter.range_uj / kMostWatts, kShortestUs, kLongestUs));
    pause = std::min(own, pause.value_or(own));
  }
  return pause;
}

}  // namespace rigwatch::sources
