// The model by which energy is shared out.
#include <gmock/gmock.h>

#include <limits>
#include <map>

#include "model/gpu_shares.h"
#include "model/ledger.h"
#include "model/pods.h"
#include "support/property.h"

namespace rigwatch {
namespace {

using std::chrono::seconds;
using test::AnyBetween;
using test::OneIn;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pointwise;

std::shared_ptr<const Process> MakeProcess(std::uint32_t pid, Owner owner = {},
                                           std::uint64_t start_ticks = 1) {
  return std::make_shared<Process>(
      Process{.pid = pid, .start_ticks = start_ticks, .owner = std::move(owner)});
}

GpuUse Use(std::uint32_t pid, Real busy_ratio, double memory_bytes = 1, Count partition = {}) {
  return {.process = MakeProcess(pid), .client = {pid, partition, memory_bytes, busy_ratio}};
}

Gpu MakeGpu(GpuVendor vendor, Real busy_ratio) {
  return {.vendor = vendor,
          .pci_address = "0000:1a:00.0",
          .report = {.id = "GPU-1", .readings = {.busy_ratio = busy_ratio, .processes = 1}}};
}

void ExpectFractions(const std::vector<Claim>& claims, const std::vector<double>& expected) {
  std::vector<double> fractions;
  fractions.reserve(claims.size());
  for (const Claim& claim : claims) fractions.push_back(claim.fraction);
  EXPECT_THAT(fractions, Pointwise(DoubleNear(1e-9), expected));
}

Real AnyRatio() { return OneIn(5) ? Real() : Real(static_cast<double>(AnyBetween(0, 100)) / 100); }

std::vector<GpuUse> AnyUses(std::size_t partitions) {
  std::vector<GpuUse> uses;
  for (std::uint32_t pid = 1; pid <= 8; ++pid) {
    if (OneIn(2)) continue;
    GpuUse use = Use(pid, partitions > 0 ? Real() : AnyRatio(), static_cast<double>(test::AnyNumber(36)));
    if (partitions > 0) use.client.partition = AnyBetween(0, partitions - 1);
    const Owner owner{.container_id = std::string(pid % 4, 'c'),
                      .pod_uid = std::string(pid % 2, 'p'),
                      .job_id = std::string(pid / 6, 'j')};
    use.process =
        OneIn(8) ? std::make_shared<Process>(Process{.pid = pid}) : MakeProcess(pid, owner, AnyBetween(1, 2));
    use.uptime_seconds = static_cast<double>(AnyBetween(0, 100));
    uses.push_back(use);
  }
  return uses;
}

// As Prometheus would: the rise of every series that it ever sees, by kind of owner.
class Scraper {
 public:
  void Scrape(const Ledger& ledger) {
    std::map<std::string, std::uint64_t> now_uj;
    for (const Account& account : ledger.Accounts()) {
      const std::string name = std::string(Name(account.kind)) + std::to_string(account.since_unix_ns) + '/' +
                               (account.process ? OwnerKey(account.kind, *account.process) : "overflow");
      for (const EnergyShare& share : account.shares) now_uj[name] += share.energy_uj;
      ASSERT_GE(now_uj[name], last_uj_[name]);
      rises_uj[IndexOf(account.kind)] += now_uj[name] - last_uj_[name];
    }
    last_uj_ = now_uj;
  }

  std::array<std::uint64_t, kOwnerKinds.size()> rises_uj{};

 private:
  std::map<std::string, std::uint64_t> last_uj_;
};

TEST(Shares, EnergyIsConservedThroughChurnExpiryAndOverflow) {
  test::ForAll([] {
    const std::size_t cap = AnyBetween(1, 10);
    Ledger ledger({cap, seconds(AnyBetween(0, 100))});
    Gpu gpu = MakeGpu(OneIn(2) ? GpuVendor::kNvidia : GpuVendor::kAmd, {});
    gpu.report.partitions.resize(OneIn(3) ? AnyBetween(1, 3) : 0);
    IdleFloor floor;
    EnergyMeter meter;
    Scraper scraper;
    MonotonicTime now;
    std::uint64_t measured_uj = 0;
    std::vector<GpuUse> before;
    for (std::uint64_t round = 1, rounds = AnyBetween(1, 10); round <= rounds; ++round) {
      const Duration elapsed = std::chrono::milliseconds(AnyBetween(1, 60'000));
      const std::uint64_t step_uj = test::AnyNumber(48);
      const std::uint64_t active_uj = meter.active_uj();
      gpu.report.readings.busy_ratio = gpu.report.partitions.empty() ? AnyRatio() : Real();
      floor.Observe(static_cast<double>(AnyBetween(0, 700)), LoadOf(gpu.report).value_or(1));
      floor.Book(step_uj, elapsed, meter);
      measured_uj += step_uj;

      const std::vector<GpuUse> after = AnyUses(gpu.report.partitions.size());
      const std::vector<Claim> claims =
          ClaimsOnGpu(gpu, std::exchange(before, after), after, Seconds(elapsed));
      double claimed = 0;
      for (const Claim& claim : claims) claimed += claim.fraction;
      ASSERT_LE(claimed, 1 + 1e-9);
      ledger.BeginRound(now += elapsed, static_cast<std::int64_t>(round * round));
      ledger.Share(Zone::kGpu, gpu.pci_address, meter.active_uj() - active_uj, claims);
      const std::uint64_t package_uj = test::AnyNumber(48);
      std::vector<Claim> cpu_claims;
      cpu_claims.reserve(after.size());
      for (const GpuUse& use : after) cpu_claims.push_back({use.process, AnyRatio().value_or(0)});
      ledger.Share(Zone::kPackage, "", package_uj, cpu_claims);
      measured_uj += package_uj;
      ledger.EndRound();
      scraper.Scrape(ledger);

      for (const OwnerKind kind : kOwnerKinds) {
        std::uint64_t unshared_uj = 0;
        for (const EnergyPool& pool : ledger.pools()) {
          ASSERT_LE(pool.unshared_uj(kind), measured_uj);
          unshared_uj += pool.unshared_uj(kind);
        }
        ASSERT_EQ(scraper.rises_uj[IndexOf(kind)] + unshared_uj + meter.idle_uj, measured_uj);
        ASSERT_LE(std::ranges::count(ledger.Accounts(), kind, &Account::kind), cap + 1);
      }
    }
  });
}

TEST(Shares, WildClaimsGetNoMoreThanThereIs) {
  Ledger ledger({10, seconds(1)});
  ledger.BeginRound({}, 1);
  const std::vector<Claim> claims = {{MakeProcess(1), -1},
                                     {MakeProcess(2), std::numeric_limits<double>::quiet_NaN()},
                                     {MakeProcess(3), 0.75},
                                     {MakeProcess(4), 1e300}};
  ledger.Share(Zone::kPackage, "", 100, claims);
  std::vector<std::uint64_t> given_uj;
  for (const Account& account : ledger.Accounts()) given_uj.push_back(account.shares.at(0).energy_uj);
  EXPECT_THAT(given_uj, ElementsAre(0, 0, 75, 25));
}

TEST(Shares, SmallProcessesLeaveRoomForThoseOnAGpu) {
  Ledger ledger({4, seconds(1)});
  ledger.BeginRound({}, 1);
  for (std::uint32_t pid = 1; pid < 9; ++pid) ledger.Share(Zone::kPackage, "", 1, {{{MakeProcess(pid), 1}}});
  ledger.Share(Zone::kGpu, "g", 1, {{{MakeProcess(9), 1}}});
  std::vector<std::uint32_t> pids;
  for (const Account& account : ledger.Accounts()) pids.push_back(account.process ? account.process->pid : 0);
  EXPECT_THAT(pids, ElementsAre(1, 2, 9, 0));
}

TEST(Shares, InAFullBookAnIdleOwnerMakesRoom) {
  Ledger ledger({2, seconds(5)});
  const auto daemon = MakeProcess(1);
  const auto worker = MakeProcess(2);
  for (const int second : {1, 7, 8}) {
    ledger.BeginRound(MonotonicTime() + seconds(second), second);
    ledger.Share(Zone::kPackage, "", 1, {{{second == 1 ? daemon : worker, 1}}});
    ledger.NoteAlive(daemon);
    ledger.EndRound();
  }
  EXPECT_EQ(ledger.Accounts().at(0).process, worker);
}

TEST(Shares, IdleDoesNotShrinkAsTheLoadRises) {
  IdleFloor floor;
  const auto after = [&](double watts, double load) {
    EnergyMeter meter;
    floor.Observe(watts, load);
    floor.Book(1'000'000'000, seconds(1), meter);
    return static_cast<double>(meter.idle_uj) / 1e6;
  };
  EXPECT_EQ(after(700, 1), 0) << "a GPU that has only been seen busy is not all idle";
  EXPECT_EQ(after(400, 0.75), 100);
  EXPECT_EQ(after(120, 0.01), 120);
  EXPECT_EQ(after(70, 0.04), 70);
  EXPECT_EQ(after(90, 0), 70);
  EXPECT_EQ(after(0, 0), 70);
  EXPECT_EQ(after(700, 0.99), 70);
  EXPECT_EQ(after(60, 1), 60) << "a busy part draws no less than an idle one";
}

TEST(Shares, WhatOthersMayHaveUsedGoesToNobody) {
  const std::vector uses = {Use(1, 0.3), Use(2, 0.1)};
  Gpu gpu = MakeGpu(GpuVendor::kNvidia, 0.8);
  ExpectFractions(ClaimsOnGpu(gpu, uses, uses, 10), {0.75, 0.25});
  ExpectFractions(ClaimsOnGpu(MakeGpu(GpuVendor::kAmd, 0.8), uses, uses, 10), {0.375, 0.125});
  ExpectFractions(ClaimsOnGpu(gpu, {{Use(3, 0.8)}}, uses, 10), {0.375, 0.125});
  ExpectFractions(ClaimsOnGpu(gpu, {}, {{Use(1, 0)}}, 10), {0});

  ExpectFractions(ClaimsOnGpu(gpu, {}, {{Use(1, 0.01)}}, 10), {0.025});
  ExpectFractions(ClaimsOnGpu(MakeGpu(GpuVendor::kNvidia, 0), {}, {{Use(1, 0)}}, 10, 0.125), {0.125});

  GpuUse young = Use(1, 1);
  young.uptime_seconds = 2;
  ExpectFractions(ClaimsOnGpu(gpu, {}, {{young}}, 10), {0.2});
  gpu.report.departed_busy_ratio = 0.6;
  ExpectFractions(ClaimsOnGpu(gpu, uses, uses, 10), {0.3, 0.1});
}

TEST(Shares, MemoryStandsInWhereNothingMeasuresAProcess) {
  const std::vector rocm = {Use(1, 0.2), Use(2, {}, 300), Use(3, {}, 100)};
  ExpectFractions(ClaimsOnGpu(MakeGpu(GpuVendor::kAmd, 1), rocm, rocm, 1), {0.2, 0.6, 0.2});
  const std::vector holders = {Use(1, 0, 300), Use(2, 0, 100)};
  ExpectFractions(ClaimsOnGpu(MakeGpu(GpuVendor::kNvidia, 0), holders, holders, 1), {0.75, 0.25});

  Gpu mig = MakeGpu(GpuVendor::kNvidia, {});
  mig.report.readings.memory_total_bytes = 80;
  mig.report.partitions = {{.readings = {.graphics_engine_ratio = 0.5, .memory_total_bytes = 40}},
                           {.readings = {.graphics_engine_ratio = 1, .memory_total_bytes = 20}}};
  const std::vector tenants = {Use(1, {}, 5, 0), Use(2, {}, 300, 1), Use(3, {}, 100, 1)};
  ExpectFractions(ClaimsOnGpu(mig, tenants, tenants, 1), {0.5, 0.375, 0.125});
}

TEST(Pods, DeviceIdsOfEachPlugin) {
  Gpu gpu = MakeGpu(GpuVendor::kNvidia, {});
  gpu.report.device_minor = 1;
  const GpuPartition slice{.id = "MIG-7", .number = 3};
  for (const char* const id : {"GPU-1", "GPU-1::4", "nvidia1", "nvidia1/vgpu2", "0000:1A:00.0"})
    EXPECT_TRUE(IsDevice(id, gpu, nullptr) && !IsDevice(id, gpu, &slice)) << id;
  for (const char* const id : {"MIG-7", "MIG-7::0", "nvidia1/gi3", "nvidia1/gi3/vgpu0", "MIG-GPU-1/3/0"})
    EXPECT_TRUE(IsDevice(id, gpu, &slice) && !IsDevice(id, gpu, nullptr)) << id;
  for (const char* const id : {"", "GPU-10", "nvidia10", "nvidia0", "nvidia1/gi30"})
    EXPECT_FALSE(IsDevice(id, gpu, &slice) || IsDevice(id, gpu, nullptr)) << id;
}

TEST(Pods, AGrantNamesOnlyAProcessThatItMustBeAbout) {
  const Gpus gpus{{MakeGpu(GpuVendor::kNvidia, 1)}};
  const MonotonicTime now = MonotonicTime() + seconds(100);
  PodDirectory directory{
      .grants = std::make_shared<std::vector<DeviceGrant>>(1, DeviceGrant{"GPU-1", "a", "ml", "main"}),
      .grants_asked_at = now - seconds(4)};
  const auto in_pod = [](const char* uid, double uptime_seconds) {
    return GpuUse{.process = MakeProcess(1, {.container_id = "c", .pod_uid = uid}),
                  .uptime_seconds = uptime_seconds};
  };
  const auto named = [&](const std::vector<GpuUse>& uses) {
    return FindHoldings(gpus, uses, directory, now).named_pods;
  };
  EXPECT_EQ(named({in_pod("u", 5)}).at(0).name, "a");
  EXPECT_THAT(named({in_pod("u", 3)}), IsEmpty()) << "it started after the list was made";
  EXPECT_THAT(named({in_pod("u", 5), in_pod("v", 5)}), IsEmpty());
  EXPECT_THAT(named({in_pod("", 5)}), IsEmpty());
  directory.expects_pods = true;
  EXPECT_THAT(named({in_pod("u", 5)}), IsEmpty());
}

}  // namespace
}  // namespace rigwatch
