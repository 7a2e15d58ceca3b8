#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "heads/run/usage.h"
#include "model/snapshot.h"
#include "model/workloads.h"

namespace rigwatch::heads {

using Member = std::pair<std::uint32_t, std::uint64_t>;  // a pid and its start

// A command's processes at one moment.
struct Tree {
  std::set<Member> members;
  std::uint64_t resident_bytes = 0;
};

// Sums the samples of one run. The first is from before the command starts, and the last from after its end.
class RunTally {
 public:
  // `knows_pids` is false if the snapshots' pids are not those of the trees.
  explicit RunTally(bool knows_pids) : knows_pids_(knows_pids) {}

  void Add(const Snapshot& snapshot, const Tree& tree);
  Usage Finish(const Ending& ending) const;

 private:
  using ShareKey = std::pair<Member, std::string>;  // with a PCI address

  // The mean of a reading over the time for which it is known.
  struct Mean {
    double sum = 0;
    double seconds = 0;
    void Add(const Real& value, double step_seconds);
    Real Get() const { return seconds > 0 ? Real(sum / seconds) : std::nullopt; }
  };
  // The rise of a counter, which a reset does not undo.
  struct Rise {
    Real last;
    Real total;
    void Add(const Real& value);
  };
  struct OfGpu {
    GpuUsage usage;
    Mean busy;
    Mean command_busy;
    Rise joules;
    Rise estimated_joules;
    std::array<Rise, kThrottleNames.size()> throttle_counters;
    std::array<Mean, kThrottleNames.size()> throttle_flags;
    std::uint64_t command_uj = 0;
    double hidden_busy_seconds = 0;
    bool memory_is_hidden = false;
    bool has_missed_samples = false;
    bool has_unknown_process = false;
    std::string trouble;
  };

  void AddGpu(const Gpu& gpu, double step_seconds);
  void AddUses(const Workloads& workloads, const Tree& tree, double step_seconds);
  void AddShares(const Workloads& workloads, const Tree& tree);
  void AddEnergy(const Energy& energy);
  bool IsMember(const Process* process) const;
  GpuUsage FinishGpu(const OfGpu& gpu, std::vector<Gap>& gaps) const;
  std::string WhyNothingFrom(SourceId source) const;

  bool knows_pids_;
  Snapshot last_;
  bool has_sample_ = false;
  std::set<Member> members_;  // now or lately
  std::uint64_t members_now_ = 0;
  std::uint64_t peak_resident_bytes_ = 0;
  std::map<std::string, OfGpu> gpus_;  // by PCI address
  std::map<ShareKey, std::uint64_t> gpu_shares_uj_;
  Rise cpu_joules_;
  Rise cpu_active_joules_;
  Rise cpu_busy_seconds_;
};

}  // namespace rigwatch::heads
