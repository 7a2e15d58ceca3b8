#include "model/utilization.h"

#include <gmock/gmock.h>

#include "model/counters.h"
#include "model/resource_meters.h"
#include "support/property.h"

namespace rigwatch {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

// The times are in the order of /proc/stat: user, nice, system, idle, iowait, irq, softirq, steal, guest.
CpuCore Core(std::uint32_t number, const CpuTimes& times, std::uint64_t epoch = 0) {
  return {.number = number, .times = times, .epoch = epoch};
}

Snapshot At(Duration time, std::vector<CpuCore> cores) {
  Snapshot snapshot{.observed_at = MonotonicTime(time), .sources = SourceSet::All()};
  snapshot.cpu.logical_count = cores.size();
  snapshot.cpu.cores = std::move(cores);
  return snapshot;
}

Utilization Between(const Snapshot& before, const Snapshot& after) {
  UtilizationTracker tracker;
  tracker.Look(before);
  return tracker.Look(after);
}

TEST(Utilization, OfOneCore) {
  struct Case {
    const char* what;
    CpuTimes before;
    CpuTimes after;
    Real busy_ratio;
  };
  const CpuTimes zero{0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  const std::vector<Case> cases = {
      {"all but idle and iowait is busy", zero, {10, 10, 10, 30, 10, 10, 10, 10, 0, 0}, 0.6},
      {"iowait is idle", zero, {0, 0, 0, 0, 100, 0, 0, 0, 0, 0}, 0.0},
      {"guest time counts once", zero, {40, 10, 0, 50, 0, 0, 0, 0, 40, 10}, 0.5},
      {"an old kernel has four columns", {5, 0, 0, 5}, {30, 0, 0, 80}, 0.25},
      {"no tick has passed", zero, zero, {}},
      {"a fall is no wrap", {0, 0, 0, 0, 0, 0, 0, 9000}, {50, 0, 0, 50, 0, 0, 0, 3}, {}},
      {"steal leaps ahead", zero, {10, 0, 0, 90, 0, 0, 0, 1'000'000, 0, 0}, {}},
      {"a column is unreadable", {0, {}, 0, 0}, {50, {}, 0, 50}, {}},
      {"a column has gone", zero, {50, 0, 0, 50}, {}},
      {"idle time is missing", {0, 0, 0}, {50, 0, 0}, {}},
  };
  for (const auto& [what, before, after, busy_ratio] : cases) {
    const Utilization utilization = Between(At(0s, {Core(0, before)}), At(1s, {Core(0, after)}));
    EXPECT_EQ(utilization.machine_busy_ratio, busy_ratio) << what;
    EXPECT_EQ(utilization.cores.size(), busy_ratio ? 1 : 0) << what;
  }
}

TEST(Utilization, CoresAreMatchedByNumberAndEpoch) {
  const CpuTimes zero{0, 0, 0, 0};
  const Utilization utilization =
      Between(At(0s, {Core(0, zero), Core(1, zero), Core(3, zero), Core(4, zero)}),
              At(1s, {Core(0, {100, 0, 0, 0}), Core(2, {9, 0, 0, 0}), Core(3, {50, 0, 0, 50}),
                      Core(4, {9, 0, 0, 0}, 1)}));
  EXPECT_THAT(utilization.cores, ElementsAre(FieldsAre(0, 1.0), FieldsAre(3, 0.5)));
  EXPECT_EQ(utilization.machine_busy_ratio, 0.75);
}

TEST(Utilization, AnIncompleteListOfCoresGivesNoFigureForTheMachine) {
  Snapshot after = At(1s, {Core(0, {50, 0, 0, 50})});
  after.cpu.logical_count.reset();
  const Utilization utilization = Between(At(0s, {Core(0, {0, 0, 0, 0})}), after);
  EXPECT_THAT(utilization.cores, ElementsAre(FieldsAre(0, 0.5)));
  EXPECT_EQ(utilization.machine_busy_ratio, std::nullopt);
}

TEST(Utilization, ALookWithinTheWindowReusesTheFigureAndKeepsTheBaseline) {
  UtilizationTracker tracker;
  const auto look = [&](Duration time, std::uint64_t user, std::uint64_t idle) {
    return tracker.Look(At(time, {Core(0, {user, 0, 0, idle})}));
  };
  EXPECT_EQ(look(0ms, 0, 0).machine_busy_ratio, std::nullopt);
  EXPECT_EQ(look(1000ms, 25, 75).machine_busy_ratio, 0.25);
  EXPECT_EQ(look(1099ms, 34, 75).machine_busy_ratio, 0.25);
  const Utilization next = look(1100ms, 34, 76);
  EXPECT_EQ(next.machine_busy_ratio, 0.9);
  EXPECT_EQ(next.interval_seconds, 0.1);

  tracker.Forget();
  EXPECT_THAT(look(1101ms, 35, 76).cores, IsEmpty());
}

TEST(Utilization, TheAgentsShareIsOfTheCpusThatItMayUse) {
  const auto share = [](std::uint64_t user_us, Count cpus) {
    Snapshot before = At(0s, {});
    Snapshot after = At(2s, {});
    before.process = {.user_us = 0, .system_us = 0};
    after.process = {.user_us = user_us, .system_us = 500'000, .usable_cpus = cpus};
    return Between(before, after).agent_busy_ratio;
  };
  EXPECT_EQ(share(1'500'000, 4), 0.25);
  EXPECT_EQ(share(1'600'000, 1), 1.0);
  EXPECT_EQ(share(1'500'000, {}), std::nullopt);
}

TEST(Utilization, StaysWithinZeroAndOneWhateverTheCountersDo) {
  test::ForAll([] {
    UtilizationTracker tracker;
    SteadyCpuTimes steady;
    CpuTimes raw{0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    std::uint64_t epoch = 0;
    for (int second = 0; second < 6; ++second) {
      for (const auto mode : kCpuModes)
        raw.*mode = test::OneIn(12) ? test::AnyNumber() : *(raw.*mode) + test::AnyBetween(0, 30) - 3;
      CpuTimes times = raw;
      if (steady.Steady(times) != 0) ++epoch;
      const Utilization& utilization = tracker.Look(At(second * 1s, {Core(0, times, epoch)}));
      const auto is_a_ratio = testing::AllOf(testing::Ge(0.0), testing::Le(1.0));
      EXPECT_THAT(utilization.machine_busy_ratio.value_or(0), is_a_ratio);
      for (const CoreUtilization& core : utilization.cores) EXPECT_THAT(core.busy_ratio, is_a_ratio);
    }
  });
}

TEST(Memory, UsedIsTotalLessAvailable) {
  const Memory memory{.total_bytes = 1000,
                      .free_bytes = 100,
                      .available_bytes = 750,
                      .page_cache_bytes = 500,
                      .reclaimable_slab_bytes = 40};
  EXPECT_EQ(UsedBytes(memory), 250);
  EXPECT_EQ(UsedRatio(memory), 0.25);
  EXPECT_EQ(CachedBytes(memory), 540);
}

TEST(Memory, AvailableIsEstimatedOnlyForAKernelThatLacksIt) {
  Memory memory{.total_bytes = 1000, .free_bytes = 100, .buffers_bytes = 20, .page_cache_bytes = 300};
  EXPECT_EQ(UsedBytes(memory), std::nullopt) << "the file may be cut off";
  memory.reclaimable_slab_bytes = 80;
  EXPECT_EQ(UsedBytes(memory), 500);
  memory.lists_available = true;
  EXPECT_EQ(UsedBytes(memory), std::nullopt);
}

TEST(Memory, ImpossibleSizesGiveNoRatio) {
  EXPECT_EQ(UsedRatio({.total_bytes = 10, .available_bytes = 11}), std::nullopt);
  EXPECT_EQ(UsedRatio({.total_bytes = 0, .available_bytes = 0}), std::nullopt);
  EXPECT_EQ(UsedRatio({.available_bytes = 5}), std::nullopt);
}

TEST(Meters, ArePercentagesToOneDecimalAndZeroIsAReading) {
  Snapshot snapshot = At(0s, {Core(0, {}), Core(1, {})});
  snapshot.utilization.machine_busy_ratio = 0.12349;
  snapshot.memory = {.total_bytes = 3, .available_bytes = 1};
  snapshot.load.average_1m = 0;
  const ResourceMeters meters = ReadMeters(snapshot);
  EXPECT_EQ(*meters.cpu_percent, 12.3);
  EXPECT_EQ(*meters.memory_percent, 66.7);
  EXPECT_EQ(*meters.load_1m, 0);
  EXPECT_EQ(*meters.logical_cores, 2);
}

TEST(Meters, EachMissingOneHasItsOwnReason) {
  Snapshot snapshot = At(0s, {Core(0, {})});
  snapshot.status(SourceId::kCpu).state = SourceState::kOk;
  snapshot.status(SourceId::kMemory) = {.state = SourceState::kDenied,
                                        .reason = "meminfo: Permission denied"};
  snapshot.sources.Remove(SourceId::kLoad);
  snapshot.load.average_1m = 3;  // left over from another viewer's read
  const ResourceMeters meters = ReadMeters(snapshot);
  EXPECT_THAT(meters.cpu_percent.error().message, testing::HasSubstr("did not advance"));
  EXPECT_EQ(meters.memory_percent.error().message, "meminfo: Permission denied");
  EXPECT_EQ(meters.load_1m.error().message, "the load source is turned off");
  EXPECT_EQ(*meters.logical_cores, 1);
}

}  // namespace
}  // namespace rigwatch
