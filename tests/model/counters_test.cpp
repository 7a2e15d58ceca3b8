#include "model/counters.h"

#include <gtest/gtest.h>

#include "support/property.h"

namespace rigwatch {
namespace {

constexpr std::uint64_t kRange32 = std::uint64_t{1} << 32;

// The reading as it is exported, and whether it was taken for a reset.
std::pair<CpuTimes, bool> Steadied(CpuTimes before, CpuTimes after) {
  SteadyCpuTimes steady;
  EXPECT_EQ(steady.Steady(before), 0);
  const bool was_reset = steady.Steady(after) != 0;
  return {after, was_reset};
}

TEST(SteadyCpuTimes, HoldsTheLargestDipAndTakesOneTickMoreForAReset) {
  constexpr std::uint64_t kLowest = 1000 - kLargestCpuDipCentiseconds;
  const auto [held, dip_was_reset] =
      Steadied({.iowait_centiseconds = 1000}, {.iowait_centiseconds = kLowest});
  EXPECT_FALSE(dip_was_reset);
  EXPECT_EQ(held.iowait_centiseconds, 1000);
  const auto [fallen, was_reset] = Steadied({.user_centiseconds = 1000}, {.user_centiseconds = kLowest - 1});
  EXPECT_TRUE(was_reset);
  EXPECT_EQ(fallen.user_centiseconds, kLowest - 1);
}

TEST(SteadyCpuTimes, AResetOfIdleTimeReleasesTheSmallCountersToo) {
  const auto [times, was_reset] = Steadied({.nice_centiseconds = 20, .idle_centiseconds = 90'000},
                                           {.nice_centiseconds = 1, .idle_centiseconds = 5});
  EXPECT_TRUE(was_reset);
  EXPECT_EQ(times.nice_centiseconds, 1);
  EXPECT_EQ(times.idle_centiseconds, 5);
}

TEST(SteadyCpuTimes, WildStealDoesNotReleaseAnotherModesDip) {
  const CpuTimes times = Steadied({.iowait_centiseconds = 500, .steal_centiseconds = UINT64_MAX - 7},
                                  {.iowait_centiseconds = 498, .steal_centiseconds = 12})
                             .first;
  EXPECT_EQ(times.iowait_centiseconds, 500);
  EXPECT_EQ(times.steal_centiseconds, 12);
}

TEST(SteadyCpuTimes, AMissingTimeStaysMissing) {
  const auto [times, was_reset] = Steadied({.user_centiseconds = 9000}, {});
  EXPECT_FALSE(was_reset);
  EXPECT_EQ(times.user_centiseconds, std::nullopt);
}

TEST(SteadyCpuTimes, ThroughAnyDipsEachTimeIsTheHighestSeen) {
  test::ForAll([] {
    SteadyCpuTimes steady;
    const auto mode = kCpuModes[test::AnyBetween(0, kCpuModes.size() - 1)];
    std::uint64_t truth = kLargestCpuDipCentiseconds + test::AnyNumber(60);
    std::uint64_t highest = 0;
    for (int read = 0; read < 20; ++read) {
      truth += test::AnyNumber(10);
      CpuTimes times;
      times.*mode = truth - test::AnyBetween(0, kLargestCpuDipCentiseconds);
      highest = std::max(highest, *(times.*mode));
      ASSERT_EQ(steady.Steady(times), 0);
      ASSERT_EQ(times.*mode, highest);
    }
  });
}

TEST(Unwrapped32, RecoversACounterThatIsReadTwiceInEachWrap) {
  test::ForAll([] {
    Unwrapped32 counter;
    std::uint64_t truth = test::AnyNumber(32);
    for (int read = 0; read < 30; ++read) {
      ASSERT_EQ(counter.Unwrap(truth % kRange32), truth);
      truth += test::AnyBetween(0, (kRange32 / 2) - 1);
    }
  });
}

TEST(Unwrapped32, PassesOnAFallThatCannotBeAWrap) {
  const std::vector<std::pair<std::uint64_t, std::uint64_t>> falls = {
      {1000, 10}, {kRange32 - 1, kRange32 - 5}, {kRange32 + 5, 10}};
  for (const auto& [before, after] : falls) {
    Unwrapped32 counter;
    EXPECT_EQ(counter.Unwrap(before), before);
    EXPECT_EQ(counter.Unwrap(after), after);
  }
}

TEST(Unwrapped32, AResetForgetsEarlierWraps) {
  Unwrapped32 counter;
  counter.Unwrap(kRange32 - 1);
  EXPECT_EQ(counter.Unwrap(500), kRange32 + 500);
  EXPECT_EQ(counter.Unwrap(3), 3);
}

}  // namespace
}  // namespace rigwatch
