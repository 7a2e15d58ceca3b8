#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/workloads.h"

namespace rigwatch {

struct OwnerLimits {
  std::size_t owners = 0;  // of each kind
  Duration expiry{};
};

// The part of some energy that is a process's, from 0 to 1.
struct Claim {
  std::shared_ptr<const Process> process;
  double fraction = 0;
};

// The energy that each owner has been given. Whatever the claims, no more is given out than was measured.
class Ledger {
 public:
  explicit Ledger(const OwnerLimits& limits) : limits_(limits) {}

  // A round books the time since the last one. An owner that is not named in a round has departed.
  void BeginRound(MonotonicTime now, std::int64_t unix_ns);
  void NoteAlive(const std::shared_ptr<const Process>& process);
  void AddCpuTime(const std::shared_ptr<const Process>& process, std::uint64_t cpu_ns);
  // What the claims leave of `active_uj` stays unattributed.
  void Share(Zone zone, const std::string& gpu_address, std::uint64_t active_uj,
             std::span<const Claim> claims);
  void EndRound();

  const std::vector<EnergyPool>& pools() const { return pools_; }
  std::vector<Account> Accounts() const;

 private:
  struct Entry {
    Account account;
    MonotonicTime seen_at;
    MonotonicTime charged_at;
  };
  struct Book {
    std::map<std::string, Entry> entries;
    Account overflow;
  };

  std::size_t PoolOf(Zone zone, const std::string& gpu_address);
  // Null if the process has no owner of that kind.
  Account* AccountOf(OwnerKind kind, const std::shared_ptr<const Process>& process, bool holds_gpu);
  std::size_t RoomWithoutGpu() const { return (limits_.owners + 1) / 2; }
  void Touch(Entry& entry, const std::shared_ptr<const Process>& process) const;

  OwnerLimits limits_;
  std::vector<EnergyPool> pools_;
  std::array<Book, kOwnerKinds.size()> books_;
  MonotonicTime now_;
  std::optional<MonotonicTime> marked_at_;
  std::int64_t round_unix_ns_ = 0;
  std::int64_t last_round_unix_ns_ = 0;
};

}  // namespace rigwatch
