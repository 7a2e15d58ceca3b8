#include "sources/energy/energy.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/files.h"
#include "model/gpu_shares.h"
#include "model/utilization.h"
#include "sources/energy/platform.h"
#include "sources/energy/rapl.h"
#include "sources/host/proc_stat.h"

namespace rigwatch::sources {
namespace {

constexpr Duration kDiscoveryInterval = std::chrono::seconds(10);

// One meter, and what it takes to carry it from one read to the next.
struct Tally {
  EnergyMeter meter;
  IdleFloor idle;
  MonotonicTime booked_at;
  Real last_joules;  // of a GPU's own counter
  MonotonicTime marked_at;
  std::uint64_t total_at_mark_uj = 0;

  void Book(std::uint64_t step_uj, MonotonicTime now) {
    idle.Book(step_uj, now - std::exchange(booked_at, now), meter);
  }
};

class EnergySource final : public Source {
 public:
  explicit EnergySource(Machine& machine)
      : machine_(machine), rapl_(machine.Path("/sys/class/powercap")), wrap_timer_(machine.loop(), [this] {
          Report ignored;
          ReadRapl(ignored);
        }) {}

  void Start(MonotonicTime now, OffLoop& off_loop) override {
    if (now >= next_discovery_) Discover(now);
    if (!platform_file_ || !platform_call_.IsDue(now)) return;
    platform_call_.Start(off_loop, [path = *platform_file_](Report& report) {
      return report.Optional(ReadIntegerAttribute(path));
    });
  }

  void Read(Snapshot& snapshot, Report& report) override {
    report.Merge(discovery_report_);
    const Gpus* const gpus = snapshot.sources.Has(SourceId::kGpu) ? snapshot.gpus.get() : nullptr;
    if (!rapl_.has_zones() && !platform_file_ && gpus == nullptr) {
      snapshot.energy.reset();
      return;
    }
    auto energy = std::make_shared<Energy>();
    energy->processors = processors_;
    for (auto& [key, tally] : tallies_) tally.meter.is_current = false;
    if (rapl_.has_zones() || platform_file_) MeasureCpuLoad(snapshot.observed_at, *energy);
    Real platform_load = energy->cpu_busy_ratio;
    for (std::size_t i = 0; gpus != nullptr && i < gpus->devices.size(); ++i) {
      MeterGpu(gpus->devices[i], snapshot);
      platform_load = std::max(platform_load, LoadOf(gpus->devices[i].report));
    }
    for (const Rapl::Reading& reading : ReadRapl(report)) {
      const bool is_platform = reading.zone == Zone::kPlatform;
      if (reading.total_uj && !(is_platform && platform_file_))
        MeterZone(reading, is_platform ? platform_load : energy->cpu_busy_ratio, snapshot, report);
    }
    if (platform_file_) MeterPlatform(platform_load, snapshot, report);
    for (const auto& [key, tally] : tallies_) energy->meters.push_back(tally.meter);
    DoubtPlatformCounter(*energy, report);
    if (std::ranges::any_of(energy->meters, &EnergyMeter::is_current)) report.GaveReadings();
    snapshot.energy = std::move(energy);
  }

 private:
  void Discover(MonotonicTime now) {
    next_discovery_ = now + kDiscoveryInterval;
    discovery_report_ = {};
    rapl_.Discover(discovery_report_);
    // Once its counter is in use, a second meter of the platform would start the series afresh.
    if (!platform_file_ && tallies_.empty())
      platform_file_ = FindPlatformPowerFile(machine_.Path("/sys/class/hwmon"));
    if (rapl_.has_zones() && !processors_) {
      const auto text = ReadFile(machine_.Path("/proc/cpuinfo"), KernelFile::kLimitBytes);
      processors_ = std::make_shared<std::vector<Processor>>(ParseProcessors(text ? *text : ""));
    }
  }

  const std::vector<Rapl::Reading>& ReadRapl(Report& report) {
    const auto& readings = rapl_.Read(machine_.buffer(), report);
    if (const auto pause = rapl_.LongestPause()) wrap_timer_.FireAfter(*pause);
    return readings;
  }

  void MeasureCpuLoad(MonotonicTime now, Energy& energy) {
    Report ignored;  // the cpu source says what is wrong with the file
    const ProcStat& stat = machine_.proc_stat().Read(now, machine_.buffer(), ignored);
    if (stat.cores.empty()) return;
    double busy_seconds = 0;
    double idle_seconds = 0;
    for (const CpuCore& core : stat.cores) {
      const auto seconds = [&](Count CpuTimes::* mode) {
        return static_cast<double>((core.times.*mode).value_or(0)) / 100;
      };
      idle_seconds += seconds(&CpuTimes::idle_centiseconds) + seconds(&CpuTimes::iowait_centiseconds);
      for (const auto mode :
           {&CpuTimes::user_centiseconds, &CpuTimes::nice_centiseconds, &CpuTimes::system_centiseconds,
            &CpuTimes::irq_centiseconds, &CpuTimes::softirq_centiseconds})
        busy_seconds += seconds(mode);
    }
    if (!load_marked_at_ || now - *load_marked_at_ >= kUtilizationWindow) {
      const double busy = busy_seconds - std::exchange(busy_at_mark_seconds_, busy_seconds);
      const double idle = idle_seconds - std::exchange(idle_at_mark_seconds_, idle_seconds);
      const bool is_sound = std::exchange(load_marked_at_, now) && busy >= 0 && idle >= 0 && busy + idle > 0;
      cpu_busy_ratio_ = is_sound ? Real(busy / (busy + idle)) : std::nullopt;
    }
    energy.cpu_busy_ratio = cpu_busy_ratio_;
    energy.cpu_busy_seconds = busy_seconds;
  }

  Tally& TallyOf(Zone zone, std::uint32_t package, const std::string& gpu_address, const Snapshot& snapshot) {
    const auto [place, is_new] = tallies_.try_emplace({zone, package, gpu_address});
    if (is_new) {
      place->second = {.meter = {.zone = zone,
                                 .package = package,
                                 .gpu_address = gpu_address,
                                 .since_unix_ns = snapshot.observed_unix_ns},
                       .booked_at = snapshot.observed_at,
                       .marked_at = snapshot.observed_at};
    }
    return place->second;
  }

  void MeterZone(const Rapl::Reading& reading, const Real& load, const Snapshot& snapshot, Report& report) {
    const MonotonicTime now = snapshot.observed_at;
    Tally& tally = TallyOf(reading.zone, reading.package, "", snapshot);
    tally.meter.path = reading.path;
    if (now - tally.marked_at >= kUtilizationWindow) {
      const std::uint64_t step_uj =
          *reading.total_uj - std::exchange(tally.total_at_mark_uj, *reading.total_uj);
      tally.meter.watts =
          static_cast<double>(step_uj) / 1e6 / Seconds(now - std::exchange(tally.marked_at, now));
      tally.idle.Observe(*tally.meter.watts, load.value_or(1));
    }
    if (!tally.meter.watts) report.WarmingUp();
    tally.Book(*reading.total_uj - tally.meter.total_uj, now);
    tally.meter.is_current = true;
  }

  void MeterGpu(const Gpu& gpu, const Snapshot& snapshot) {
    const GpuReadings& readings = gpu.report.readings;
    const Real joules = readings.energy_joules ? readings.energy_joules : gpu.estimated_energy_joules;
    if (!joules && !readings.power_watts) return;
    Tally& tally = TallyOf(Zone::kGpu, 0, gpu.pci_address, snapshot);
    tally.meter.watts = readings.power_watts;
    if (readings.power_watts) {
      // Power is a mean, and lags. In a job's short stall a GPU seems to do nothing at nearly full power.
      const Real most_idle_watts =
          readings.power_limit_watts > 0.0 ? Real(*readings.power_limit_watts / 4) : std::nullopt;
      tally.idle.Observe(*readings.power_watts, LoadOf(gpu.report).value_or(1), most_idle_watts);
    }
    if (joules) {
      // An estimate starts at 0. A counter that falls was reset, and what it missed is not known.
      const bool was_estimated = std::exchange(tally.meter.is_estimated, !readings.energy_joules);
      if (was_estimated && readings.energy_joules) tally.last_joules.reset();
      const double last_joules = tally.last_joules.value_or(readings.energy_joules ? *joules : 0);
      tally.Book(ToMicrojoules(*joules - last_joules), snapshot.observed_at);
      tally.last_joules = joules;
    }
    tally.meter.is_current = true;
  }

  void MeterPlatform(const Real& load, const Snapshot& snapshot, Report& report) {
    constexpr std::int64_t kMostMicrowatts = 1'000'000'000'000;
    const MonotonicTime now = snapshot.observed_at;
    const auto microwatts = platform_call_.Latest(now, *platform_file_, report);
    const Real last_watts = std::exchange(platform_watts_, std::nullopt);
    if (!microwatts || !*microwatts) return;
    // Firmware with nothing behind the meter says 0, or 0xFFFFFFFF milliwatts.
    if (**microwatts <= 0 || **microwatts > kMostMicrowatts) {
      report.Note(*platform_file_ + ": holds no possible power");
      return;
    }
    const double watts = static_cast<double>(**microwatts) / 1e6;
    Tally& tally = TallyOf(Zone::kPlatform, 0, "", snapshot);
    platform_watts_ = tally.meter.watts = watts;
    tally.meter.is_estimated = true;
    tally.idle.Observe(watts, load.value_or(1));
    tally.Book(last_watts ? ToMicrojoules((*last_watts + watts) / 2 * Seconds(now - tally.booked_at)) : 0,
               now);
    tally.meter.is_current = true;
  }

  // On a board that does not wire it up, psys stands still or counts less than the parts inside it.
  static void DoubtPlatformCounter(Energy& energy, Report& report) {
    std::uint64_t parts_uj = 0;
    for (const EnergyMeter& meter : energy.meters) {
      if (meter.zone == Zone::kPackage || meter.zone == Zone::kDram || meter.zone == Zone::kGpu)
        parts_uj += meter.total_uj;
    }
    const auto removed = std::erase_if(energy.meters, [&](const EnergyMeter& meter) {
      return meter.zone == Zone::kPlatform && !meter.is_estimated && meter.total_uj < parts_uj;
    });
    if (removed > 0)
      report.Note("RAPL's psys zone counts less than the machine's parts, so it is no meter of the platform");
  }

  Machine& machine_;
  Rapl rapl_;
  net::Timer wrap_timer_;
  MonotonicTime next_discovery_;
  Report discovery_report_;
  std::optional<std::string> platform_file_;
  SlowCall<Level> platform_call_;
  Real platform_watts_;
  std::shared_ptr<const std::vector<Processor>> processors_;
  std::map<std::tuple<Zone, std::uint32_t, std::string>, Tally> tallies_;

  std::optional<MonotonicTime> load_marked_at_;
  double busy_at_mark_seconds_ = 0;
  double idle_at_mark_seconds_ = 0;
  Real cpu_busy_ratio_;
};

}  // namespace

std::unique_ptr<Source> MakeEnergySource(Machine& machine) { return std::make_unique<EnergySource>(machine); }

}  // namespace rigwatch::sources
