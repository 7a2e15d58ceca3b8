#include <array>

#include "metrics/node/sections.h"

namespace rigwatch::metrics::node {
namespace {

class CpuSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    // In the order of kCpuModes; the guest modes after them are named like the first two.
    constexpr std::array<std::string_view, kDisjointCpuModes> kModeNames = {
        "user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"};
    std::array<LabelSet, kDisjointCpuModes> modes{};
    for (std::size_t i = 0; i < modes.size(); ++i) modes[i] = Intern({{kMode, kModeNames[i]}});

    for (const CpuCore& core : snapshot.cpu.cores) {
      const LabelSet cpu = Intern({{kCpu, core.number}});
      for (std::size_t i = 0; i < kCpuModes.size(); ++i) {
        Family& family = i < kDisjointCpuModes ? time_ : guest_time_;
        family.Add({cpu, modes[i % kDisjointCpuModes]}, Decimal(core.times.*kCpuModes[i], 2),
                   core.counting_since_unix_ns[i]);
      }
    }
    for (const std::uint32_t number : snapshot.cpu.isolated_cores) isolated_.Add(Intern({{kCpu, number}}), 1);
    if (snapshot.cpu.hardware) FillHardware(*snapshot.cpu.hardware);
  }

 private:
  static constexpr std::string_view kCpu = "cpu";
  static constexpr std::string_view kMode = "mode";
  static constexpr std::string_view kGovernor = "governor";
  static constexpr std::string_view kPackage = "package";
  static constexpr std::string_view kCore = "core";

  void FillHardware(const CpuHardware& hardware) {
    for (const CpuClock& clock : hardware.clocks) {
      const LabelSet cpu = Intern({{kCpu, clock.number}});
      for (const auto& [member, family] : clocks_) family.Add(cpu, Times(clock.*member, 1000));
      if (!clock.governor) continue;
      for (const std::string& governor : clock.available_governors) {
        governor_.Add({cpu, Intern({{kGovernor, governor}})}, governor == *clock.governor ? 1 : 0);
      }
    }
    for (const ThermalThrottles& throttles : hardware.throttles) {
      if (throttles.core) {
        core_throttles_.Add(Intern({{kCore, *throttles.core}, {kPackage, throttles.package}}),
                            throttles.events);
      } else {
        package_throttles_.Add(Intern({{kPackage, throttles.package}}), throttles.events);
      }
    }
  }

  Family& time_ = Counter("node_cpu_seconds_total", "CPU time by mode.", {kCpu, kMode});
  Family& guest_time_ = Counter("node_cpu_guest_seconds_total",
                                "CPU time in guests, which user and nice include.", {kCpu, kMode});
  Family& isolated_ = Gauge("node_cpu_isolated", "1 for each isolated core.", {kCpu});
  std::array<std::pair<Count CpuClock::*, Family&>, 6> clocks_ = {{
      {&CpuClock::hardware_khz,
       Gauge("node_cpu_frequency_hertz", "Clock as the hardware reports it.", {kCpu})},
      {&CpuClock::hardware_min_khz, Gauge("node_cpu_frequency_min_hertz", "Lowest possible clock.", {kCpu})},
      {&CpuClock::hardware_max_khz, Gauge("node_cpu_frequency_max_hertz", "Highest possible clock.", {kCpu})},
      {&CpuClock::scaling_khz,
       Gauge("node_cpu_scaling_frequency_hertz", "Clock as the kernel has it.", {kCpu})},
      {&CpuClock::scaling_min_khz,
       Gauge("node_cpu_scaling_frequency_min_hertz", "Lowest clock that the governor may set.", {kCpu})},
      {&CpuClock::scaling_max_khz,
       Gauge("node_cpu_scaling_frequency_max_hertz", "Highest clock that the governor may set.", {kCpu})},
  }};
  Family& governor_ =
      Gauge("node_cpu_scaling_governor", "1 for the governor in use, 0 for the others.", {kCpu, kGovernor});
  Family& core_throttles_ =
      Counter("node_cpu_core_throttles_total", "Times that heat throttled a core.", {kCore, kPackage});
  Family& package_throttles_ =
      Counter("node_cpu_package_throttles_total", "Times that heat throttled a package.", {kPackage});
};

class LoadSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    one_.Add({}, snapshot.load.average_1m);
    five_.Add({}, snapshot.load.average_5m);
    fifteen_.Add({}, snapshot.load.average_15m);
  }

 private:
  Family& one_ = Gauge("node_load1", "Load average over 1 minute.");
  Family& five_ = Gauge("node_load5", "Load average over 5 minutes.");
  Family& fifteen_ = Gauge("node_load15", "Load average over 15 minutes.");
};

class PressureSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    const auto add = [&](std::string_view resource, const Stall& stall) {
      AddNamed(waiting_, resource, {}, Decimal(stall.some_us, 6));
      AddNamed(stalled_, resource, {}, Decimal(stall.full_us, 6));
    };
    add("cpu", snapshot.pressure.cpu);
    add("memory", snapshot.pressure.memory);
    add("io", snapshot.pressure.io);
    add("irq", snapshot.pressure.irq);
  }

 private:
  Family& waiting_ = Counter("node_pressure_<resource>_waiting_seconds_total",
                             "Time in which some tasks waited for the resource.");
  Family& stalled_ = Counter("node_pressure_<resource>_stalled_seconds_total",
                             "Time in which all tasks waited for the resource.");
};

class StatSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const auto& [member, family] : fields_) family.Add({}, snapshot.activity.*member);
  }

 private:
  std::array<std::pair<Count KernelActivity::*, Family&>, 6> fields_ = {{
      {&KernelActivity::boot_unix_seconds, Gauge("node_boot_time_seconds", "Unix time of the boot.")},
      {&KernelActivity::context_switches, Counter("node_context_switches_total", "Context switches.")},
      {&KernelActivity::interrupts, Counter("node_intr_total", "Interrupts serviced.")},
      {&KernelActivity::forks, Counter("node_forks_total", "Processes and threads created.")},
      {&KernelActivity::runnable_tasks, Gauge("node_procs_running", "Tasks that can run.")},
      {&KernelActivity::blocked_tasks, Gauge("node_procs_blocked", "Tasks that wait for I/O.")},
  }};
};

}  // namespace

void AddCpuSections(Vocabulary& vocabulary) {
  vocabulary.AddSection<CpuSection>(SourceId::kCpu);
  vocabulary.AddSection<LoadSection>(SourceId::kLoad);
  vocabulary.AddSection<PressureSection>(SourceId::kPressure);
  vocabulary.AddSection<StatSection>(SourceId::kStat);
}

}  // namespace rigwatch::metrics::node
