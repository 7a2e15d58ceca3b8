// The stream-sync occupancy model, and which GPU a CUDA device number means.
#include <gmock/gmock.h>

#include "model/cuda_devices.h"
#include "model/occupancy.h"
#include "support/property.h"

namespace rigwatch {
namespace {

using test::AnyBetween;
using test::OneIn;
using Where = OccupancyModel::Where;

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr int kGpus = 2;
constexpr std::uint64_t kProcesses = 3;
constexpr std::uint64_t kCores = 1000;

class Rig {
 public:
  Rig() {
    for (int gpu = 0; gpu < kGpus; ++gpu) model.SetCores(gpu, kCores);
    Look(0);
  }

  std::shared_ptr<const CudaUtilization> Look(std::int64_t time_ns) {
    CudaActivity activity{.collected_at_ns = model.Collect(time_ns)};
    for (int gpu = -1; gpu < kGpus; ++gpu) {
      const std::string address = gpu < 0 ? "" : std::to_string(gpu);
      if (gpu >= 0) activity.gpus.push_back({address, kCores, model.ActiveNs(gpu)});
      for (std::uint64_t id = 0; id < kProcesses; ++id)
        activity.uses.push_back(
            {.process = id, .gpu_address = address, .occupancy = model.TotalsOf(id, gpu)});
    }
    return tracker_.Look(std::make_shared<CudaActivity>(activity));
  }

  OccupancyModel model;
  Distribution durations;

 private:
  OccupancyTracker tracker_;
};

TEST(OccupancyModel, MatchesTheWorkedExample) {
  Rig rig;
  Distribution never_synced;
  rig.model.Launch({0, 0, 7}, 1 * kSecond, 500, rig.durations);
  rig.model.Launch({0, 0, 7}, 2 * kSecond, 2500, rig.durations);
  rig.model.Launch({1, 0, 7}, 3 * kSecond, 1000, never_synced);
  rig.model.Sync({0, 0, 7}, 5 * kSecond);
  const auto found = rig.Look(10 * kSecond);
  ASSERT_EQ(found->shares.size(), 2);
  EXPECT_NEAR(found->shares[0].cores, 363.6, 0.05);
  EXPECT_NEAR(found->shares[1].cores, 636.4, 0.05);
  EXPECT_DOUBLE_EQ(found->shares[0].active_ratio, 0.4);
  EXPECT_DOUBLE_EQ(found->shares[1].active_ratio, 0.7);
  EXPECT_DOUBLE_EQ(found->devices.at(0).active_ratio, 0.9);
  EXPECT_EQ(rig.durations.count(), 2);
  EXPECT_EQ(rig.durations.sum, (4 + 3) * kSecond);
  EXPECT_EQ(never_synced.count(), 0);
}

// It keeps every launch, and works out each second of an interval on its own.
class BruteForce {
 public:
  struct Figures {
    double cores = 0;
    double active_ratio = 0;
  };

  void Launch(const Where& where, std::int64_t second, std::uint64_t threads) {
    launches_.push_back({where, second, threads});
  }
  void Sync(const Where& where, std::int64_t second) {
    ++syncs_;
    for (Launched& launch : launches_) {
      const bool is_covered =
          where.stream == 0 ? launch.where.device == where.device : launch.where.stream == where.stream;
      if (launch.sync != 0 || launch.where.process != where.process || !is_covered) continue;
      launch.sync = syncs_;
      launch.until = second;
      duration_seconds += second - launch.second;
    }
  }

  // Of all processes, if none is given. The cores are not yet shared out.
  Figures Of(std::optional<std::uint64_t> process, int gpu, std::int64_t from, std::int64_t to) const {
    Figures figures;
    for (std::int64_t second = from; second < to; ++second) {
      bool is_active = false;
      for (const Launched& launch : launches_) {
        if (launch.where.device != gpu || launch.where.process != process.value_or(launch.where.process) ||
            second < launch.second || second >= launch.until)
          continue;
        is_active = true;
        figures.cores += static_cast<double>(CoresIfFirstOfSpan(launch)) / static_cast<double>(to - from);
      }
      if (is_active) figures.active_ratio += 1.0 / static_cast<double>(to - from);
    }
    return figures;
  }

  std::int64_t duration_seconds = 0;

 private:
  struct Launched {
    Where where;
    std::int64_t second;
    std::uint64_t threads;
    int sync = 0;
    std::int64_t until = std::numeric_limits<std::int64_t>::max();
  };

  std::uint64_t CoresIfFirstOfSpan(const Launched& launch) const {
    std::uint64_t threads = 0;
    std::uint64_t count = 0;
    for (const Launched& other : launches_) {
      if (other.sync != launch.sync || other.where.process != launch.where.process ||
          other.where.device != launch.where.device || other.where.stream != launch.where.stream)
        continue;
      if (&other < &launch) return 0;
      threads += other.threads;
      ++count;
    }
    return std::min(threads / count, kCores);
  }

  std::vector<Launched> launches_;
  int syncs_ = 0;
};

void ExpectAgreement(const CudaUtilization& found, const BruteForce& brute, std::int64_t from,
                     std::int64_t to) {
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    const auto all = brute.Of({}, gpu, from, to);
    EXPECT_NEAR(found.devices.at(gpu).active_ratio, all.active_ratio, 1e-9);
    for (std::uint64_t id = 0; id < kProcesses; ++id) {
      const auto expected = brute.Of(id, gpu, from, to);
      const auto listed =
          std::ranges::find(found.shares, ((gpu + 1) * kProcesses) + id, &CudaUtilization::Share::use);
      const auto share = listed == found.shares.end() ? CudaUtilization::Share() : *listed;
      EXPECT_NEAR(share.cores, expected.cores / std::max(1.0, all.cores / kCores), 1e-6);
      EXPECT_NEAR(share.active_ratio, expected.active_ratio, 1e-9);
    }
  }
}

TEST(OccupancyModel, AgreesWithBruteForce) {
  test::ForAll([] {
    Rig rig;
    BruteForce brute;
    std::int64_t looked_at = 0;
    // It ends before any stream can have been silent for too long.
    for (std::int64_t second = 0; second < 25; second += OneIn(3) ? 0 : 1) {
      const auto gpu = static_cast<int>(AnyBetween(0, kGpus - 1));
      const Where where{AnyBetween(0, kProcesses - 1), gpu, OneIn(3) ? 0 : (gpu * 10) + AnyBetween(1, 2)};
      if (OneIn(6) && second > looked_at) {
        ExpectAgreement(*rig.Look(second * kSecond), brute, looked_at, second);
        looked_at = second;
      } else if (OneIn(3)) {
        rig.model.Sync(where, second * kSecond);
        brute.Sync(where, second);
      } else {
        const std::uint64_t threads = AnyBetween(1, 2 * kCores);
        rig.model.Launch(where, second * kSecond, threads, rig.durations);
        brute.Launch(where, second, threads);
      }
    }
    ExpectAgreement(*rig.Look(25 * kSecond), brute, looked_at, 25);
    EXPECT_EQ(rig.durations.sum, brute.duration_seconds * kSecond);
  });
}

TEST(OccupancyModel, AnyNumberOfSpansMayCloseBetweenTwoLooks) {
  Rig rig;
  for (std::int64_t time_ns = 0; time_ns < kSecond; time_ns += 100'000) {
    rig.model.Launch({0, 0, 0}, time_ns, 100, rig.durations);
    rig.model.Sync({0, 0, 0}, time_ns + 25'000);
  }
  const auto share = rig.Look(kSecond)->shares.at(0);
  EXPECT_DOUBLE_EQ(share.active_ratio, 0.25);
  EXPECT_NEAR(share.cores, 25, 1e-6);
}

TEST(OccupancyModel, StreamsAndOpenLaunchesAreBounded) {
  Rig rig;
  for (std::uint64_t process = 0; process < 11; ++process) {
    for (std::uint64_t stream = 1; stream <= 101; ++stream)
      rig.model.Launch({process, 0, stream}, 0, 1, rig.durations);
  }
  EXPECT_EQ(rig.model.refused_launches(), (11 * 101) - 1000);
  for (int i = 1; i < 1000; ++i) rig.model.Launch({0, 0, 1}, 0, 1, rig.durations);
  EXPECT_EQ(rig.durations.count(), 1000);
}

TEST(OccupancyModel, ASilentStreamIsDroppedAndGivesNoDuration) {
  Rig rig;
  rig.model.Launch({0, 0, 1}, 0, 1, rig.durations);
  EXPECT_EQ(rig.Look(31 * kSecond)->devices.at(0).active_ratio, 1);
  EXPECT_EQ(rig.Look(32 * kSecond)->devices.at(0).active_ratio, 0);
  rig.model.Sync({0, 0, 1}, 33 * kSecond);
  EXPECT_EQ(rig.durations.count(), 0);
}

TEST(OccupancyModel, NoGpuIsCalledIdleWhileWorkRunsOnAnUnknownOne) {
  Rig rig;
  rig.model.Launch({0, -1, 1}, 0, 5000, rig.durations);
  const auto unknown = rig.Look(kSecond);
  EXPECT_TRUE(unknown->devices.empty());
  EXPECT_DOUBLE_EQ(unknown->shares.at(0).cores, 5000);
  rig.model.Move(0, -1, 1);
  rig.Look(2 * kSecond);
  const auto known = rig.Look(3 * kSecond);
  EXPECT_EQ(known->devices.at(0).active_ratio, 0);
  EXPECT_EQ(known->devices.at(1).active_ratio, 1);
}

std::vector<CudaGpu> ThreeGpus() {
  return {
      {"a", {"GPU-aa1"}, "H100", 2}, {"b", {"GPU-aa2", "MIG-cc"}, "H100", 0}, {"c", {"GPU-bb"}, "H100", 1}};
}

// A letter for each of the ordinals 0 to 2, and then one for a thread that chose none.
std::string Numbering(const std::vector<CudaGpu>& gpus, const CudaView& view, bool uses_one_ordinal = false) {
  std::string letters;
  for (const std::optional<std::size_t> ordinal : {Count(0), Count(1), Count(2), Count()}) {
    const auto gpu = FindCudaGpu(gpus, {7, &view, uses_one_ordinal}, ordinal);
    letters += gpu ? gpus[*gpu].pci_address : "-";
  }
  return letters;
}

TEST(CudaDevices, FollowTheVariable) {
  EXPECT_EQ(Numbering(ThreeGpus(), {}), "abc-");
  for (const auto& [variable, letters] : std::map<std::string, std::string>{{"2,0", "ca--"},
                                                                            {"1", "b--b"},
                                                                            {"", "----"},
                                                                            {"2,-1,0", "c--c"},
                                                                            {"0, 9,1", "a--a"},
                                                                            {"GPU-b,GPU-aa,0", "c-a-"},
                                                                            {"MIG-cc", "b--b"},
                                                                            {"MIG-GPU-aa2/1/0", "b--b"}})
    EXPECT_EQ(Numbering(ThreeGpus(), {variable}), letters) << variable;
}

TEST(CudaDevices, AreCountedWithinAContainer) {
  EXPECT_EQ(Numbering(ThreeGpus(), {.device_minors = {{0, 1}}}), "bc--");
  EXPECT_EQ(Numbering(ThreeGpus(), {"1", false, {{0, 1}}}), "c--c");
}

TEST(CudaDevices, OfDifferentModelsHaveNoKnownOrderButThatOfTheBus) {
  auto gpus = ThreeGpus();
  gpus[1].model = "L4";
  EXPECT_EQ(Numbering(gpus, {}), "----");
  EXPECT_EQ(Numbering(gpus, {.orders_by_bus = true}), "abc-");
}

TEST(CudaDevices, NeverContradictNvml) {
  auto gpus = ThreeGpus();
  gpus[2].host_pids = {7};
  EXPECT_EQ(Numbering(gpus, {"0"}, true), "cccc");
  EXPECT_EQ(Numbering(gpus, {"0,1"}), "---c");
  EXPECT_EQ(Numbering(gpus, {}), "--cc");
}

}  // namespace
}  // namespace rigwatch
