#include <array>

#include "metrics/otel/sections.h"

namespace rigwatch::metrics::otel {
namespace {

using enum Kind;

class CpuSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    // In the order of kCpuModes. Guest time is inside user and nice, so the modes add up to all time.
    constexpr std::array<std::string_view, kDisjointCpuModes> kModeNames = {
        "user", "nice", "system", "idle", "iowait", "interrupt", "softirq", "steal"};
    std::array<LabelSet, kDisjointCpuModes> modes{};
    for (std::size_t i = 0; i < modes.size(); ++i) modes[i] = Intern({{kCpuMode, kModeNames[i]}});

    const Cpu& cpu = snapshot.cpu;
    auto busy = snapshot.utilization.cores.begin();
    for (const CpuCore& core : cpu.cores) {
      const LabelSet labels = Intern({{kNumber, core.number}});
      for (std::size_t i = 0; i < modes.size(); ++i) {
        time_.Add({labels, modes[i]}, Decimal(core.times.*kCpuModes[i], 2), core.counting_since_unix_ns[i]);
      }
      while (busy != snapshot.utilization.cores.end() && busy->number < core.number) ++busy;
      if (busy != snapshot.utilization.cores.end() && busy->number == core.number)
        utilization_.Add(labels, busy->busy_ratio);
    }
    count_.Add({}, cpu.logical_count);
    if (!cpu.hardware) return;
    for (const CpuClock& clock : cpu.hardware->clocks) {
      frequency_.Add(Intern({{kNumber, clock.number}}),
                     Times(clock.scaling_khz ? clock.scaling_khz : clock.hardware_khz, 1000));
    }
  }

 private:
  static constexpr std::string_view kNumber = "cpu.logical_number";

  Family& time_ = Declare(kCounter, "system.cpu.time", "s", "Time that a logical core spent in a mode.",
                          {kNumber, kCpuMode});
  Family& utilization_ =
      Declare(kGauge, "system.cpu.utilization", "1",
              "Share of the time since the last look that a logical core was busy.", {kNumber});
  Family& count_ =
      Declare(kUpDownCounter, "system.cpu.logical.count", "{cpu}", "Logical cores that are online.");
  Family& frequency_ =
      Declare(kGauge, "system.cpu.frequency", "Hz", "Current clock of a logical core.", {kNumber});
};

class MemorySection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    const Memory& memory = snapshot.memory;
    usage_.Add(Intern({{kState, "used"}}), UsedBytes(memory));
    usage_.Add(Intern({{kState, "free"}}), memory.free_bytes);
    usage_.Add(Intern({{kState, "cached"}}), CachedBytes(memory));
    usage_.Add(Intern({{kState, "buffers"}}), memory.buffers_bytes);
    utilization_.Add({}, UsedRatio(memory));
    limit_.Add({}, memory.total_bytes);
    if (memory.swap_total_bytes && memory.swap_free_bytes &&
        *memory.swap_free_bytes <= *memory.swap_total_bytes) {
      swap_.Add(Intern({{kSwapState, "used"}}), *memory.swap_total_bytes - *memory.swap_free_bytes);
      swap_.Add(Intern({{kSwapState, "free"}}), memory.swap_free_bytes);
    }
  }

 private:
  static constexpr std::string_view kState = "system.memory.state";
  static constexpr std::string_view kSwapState = "system.paging.state";

  Family& usage_ = Declare(kUpDownCounter, "system.memory.usage", "By",
                           "Memory by state; used is total less available.", {kState});
  Family& utilization_ = Declare(kGauge, "system.memory.utilization", "1", "Share of memory that is used.");
  Family& limit_ = Declare(kUpDownCounter, "system.memory.limit", "By", "Total memory.");
  Family& swap_ = Declare(kUpDownCounter, "system.paging.usage", "By", "Swap space by state.", {kSwapState});
};

// The conventions have no load average. These are the names of the OpenTelemetry Collector's host metrics.
class LoadSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    one_.Add({}, snapshot.load.average_1m);
    five_.Add({}, snapshot.load.average_5m);
    fifteen_.Add({}, snapshot.load.average_15m);
  }

 private:
  Family& one_ = Declare(kGauge, "system.cpu.load_average.1m", "{thread}", "Load average over 1 minute.");
  Family& five_ = Declare(kGauge, "system.cpu.load_average.5m", "{thread}", "Load average over 5 minutes.");
  Family& fifteen_ =
      Declare(kGauge, "system.cpu.load_average.15m", "{thread}", "Load average over 15 minutes.");
};

class PressureSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    const LabelSet some = Intern({{kExtent, "some"}});
    const LabelSet full = Intern({{kExtent, "full"}});
    const auto add = [&](std::string_view resource, const Stall& stall) {
      const LabelSet labels = Intern({{kResource, resource}});
      time_.Add({labels, some}, Decimal(stall.some_us, 6));
      time_.Add({labels, full}, Decimal(stall.full_us, 6));
    };
    add("cpu", snapshot.pressure.cpu);
    add("memory", snapshot.pressure.memory);
    add("io", snapshot.pressure.io);
    add("irq", snapshot.pressure.irq);
  }

 private:
  static constexpr std::string_view kResource = "rigwatch.pressure.resource";
  static constexpr std::string_view kExtent = "rigwatch.pressure.extent";

  Family& time_ =
      Declare(kCounter, "rigwatch.pressure.stall.time", "s",
              "Time in which some tasks, or all (full), waited for a resource.", {kResource, kExtent});
};

}  // namespace

void AddComputeSections(Vocabulary& vocabulary) {
  vocabulary.AddSection<CpuSection>(SourceId::kCpu);
  vocabulary.AddSection<MemorySection>(SourceId::kMemory);
  vocabulary.AddSection<LoadSection>(SourceId::kLoad);
  vocabulary.AddSection<PressureSection>(SourceId::kPressure);
}

}  // namespace rigwatch::metrics::otel
