#include "sources/workload/workload.h"

#include <algorithm>

#include "model/gpu_shares.h"
#include "sources/host/proc_stat.h"
#include "sources/workload/census.h"
#include "sources/workload/kubernetes.h"

namespace rigwatch::sources {
namespace {

// What NVML has said still stands when /proc does not answer.
std::shared_ptr<const Workloads> WithoutOwners(const std::shared_ptr<const Gpus>& gpus,
                                               std::size_t limit_owners) {
  std::vector<GpuUse> uses;
  for (std::size_t gpu = 0; gpus && gpu < gpus->devices.size(); ++gpu) {
    for (const GpuClient& client : gpus->devices[gpu].report.clients)
      uses.push_back(UnknownUse(gpu, client, Doubt::kStuck));
  }
  return std::make_shared<Workloads>(Workloads{.gpus = gpus, .uses = GroupUses(uses, limit_owners)});
}

bool LacksNames(const Workloads& workloads) {
  // A pod's sandbox never has a container's name, but it never holds a GPU either.
  return std::ranges::any_of(workloads.uses,
                             [](const GpuUse& use) {
                               return use.process && !use.process->owner.pod_uid.empty() &&
                                      use.process->owner.container_name.empty();
                             }) ||
         std::ranges::any_of(workloads.accounts, [](const Account& account) {
           return account.process && !account.has_departed && account.process->doubt == Doubt::kPodName;
         });
}

class ProcessSource final : public Source {
 public:
  explicit ProcessSource(Machine& machine) : machine_(machine), kubernetes_(machine) {}

  void Start(MonotonicTime now, OffLoop& /*off_loop*/) override {
    if (!gpus_asked_at_) gpus_asked_at_ = now;
  }

  void Follow(const Snapshot& snapshot, OffLoop& off_loop) override {
    const MonotonicTime now = snapshot.observed_at;
    const MonotonicTime gpus_asked_at = std::exchange(gpus_asked_at_, std::nullopt).value_or(now);
    const auto energy = snapshot.sources.Has(SourceId::kEnergy) ? snapshot.energy : nullptr;
    has_work_ = snapshot.gpus || (energy && !energy->meters.empty());
    if (!has_work_ || !call_.IsDue(now)) return;
    if (!census_) census_ = std::make_shared<Census>(machine_.Path(""), machine_.options().process);
    CensusInput input{snapshot.gpus, energy, kubernetes_.Directory(now),
                      gpus_asked_at, now,    snapshot.observed_unix_ns};
    if (Report ignored; NeedsSweep(input))
      input.forks = machine_.proc_stat().Read(now, machine_.buffer(), ignored).activity.forks;
    call_.Start(off_loop, [census = census_, input](Report& report) { return census->Take(input, report); });
  }

  void Read(Snapshot& snapshot, Report& report) override {
    if (!has_work_) {
      snapshot.workloads.reset();
      report.Note("there is no GPU and no energy meter whose use could be shared out");
      return;
    }
    snapshot.workloads = call_.Latest(Now(), machine_.Path("/proc"), report);
    kubernetes_.AddProblems(report);
    if (snapshot.workloads) {
      kubernetes_.NoteMissingNames(LacksNames(*snapshot.workloads));
    } else {
      snapshot.workloads = WithoutOwners(snapshot.gpus, machine_.options().process.limit_owners);
    }
  }

 private:
  Machine& machine_;
  Kubernetes kubernetes_;
  std::shared_ptr<Census> census_;  // the pool's thread has it while a call is outstanding
  SlowCall<Workloads> call_{Pace::kEverySample};
  std::optional<MonotonicTime> gpus_asked_at_;
  bool has_work_ = false;
};

}  // namespace

std::unique_ptr<Source> MakeProcessSource(Machine& machine) {
  return std::make_unique<ProcessSource>(machine);
}

}  // namespace rigwatch::sources
