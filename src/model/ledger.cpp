#include "model/ledger.h"

#include <algorithm>

#include "model/utilization.h"

namespace rigwatch {
namespace {

// Whether an owner's series would have the same labels with either process standing for it.
bool LooksTheSame(OwnerKind kind, const Process& left, const Process& right) {
  const auto pod_of = [](const Process& process) {
    return std::tie(process.owner.pod_name, process.owner.pod_namespace, process.owner.pod_labels,
                    process.doubt);
  };
  switch (kind) {
    case OwnerKind::kProcess:
      return left.name == right.name && left.owner == right.owner && left.doubt == right.doubt;
    case OwnerKind::kContainer:
      return pod_of(left) == pod_of(right) && left.owner.container_name == right.owner.container_name;
    case OwnerKind::kPod:
      return pod_of(left) == pod_of(right);
    default:
      return true;
  }
}

}  // namespace

void Ledger::BeginRound(MonotonicTime now, std::int64_t unix_ns) {
  now_ = now;
  last_round_unix_ns_ = round_unix_ns_ == 0 ? unix_ns : round_unix_ns_;
  round_unix_ns_ = unix_ns;
}

void Ledger::Touch(Entry& entry, const std::shared_ptr<const Process>& process) const {
  Account& account = entry.account;
  const bool is_first_in_round = std::exchange(entry.seen_at, now_) != now_;
  if (!account.process || account.process == process ||
      LooksTheSame(account.kind, *account.process, *process)) {
    account.process = process;
    return;
  }
  // The API forgets a pod before its last processes end, and the series must keep its names.
  const bool loses_names = account.kind != OwnerKind::kProcess && !account.process->owner.pod_name.empty() &&
                           process->owner.pod_name.empty();
  // New labels make a new series. Were the total carried over, it would be counted twice, or for another
  // owner.
  if (is_first_in_round && !loses_names)
    account = {.kind = account.kind, .process = process, .since_unix_ns = last_round_unix_ns_};
}

void Ledger::NoteAlive(const std::shared_ptr<const Process>& process) {
  for (const OwnerKind kind : kOwnerKinds) {
    auto& entries = books_[IndexOf(kind)].entries;
    if (entries.empty()) continue;
    if (const auto found = entries.find(OwnerKey(kind, *process)); found != entries.end())
      Touch(found->second, process);
  }
}

Account* Ledger::AccountOf(OwnerKind kind, const std::shared_ptr<const Process>& process, bool holds_gpu) {
  std::string key = OwnerKey(kind, *process);
  if (key.empty()) return nullptr;
  Book& book = books_[IndexOf(kind)];
  auto found = book.entries.find(key);
  if (found == book.entries.end()) {
    // Half of the places are kept for owners that hold a GPU, which a storm of small processes cannot take.
    if (book.entries.size() >= (holds_gpu ? limits_.owners : RoomWithoutGpu())) {
      if (book.overflow.since_unix_ns == 0)
        book.overflow = {.kind = kind, .since_unix_ns = last_round_unix_ns_};
      return &book.overflow;
    }
    if (kind == OwnerKind::kProcess) {
      // The pid's last holder has gone, and its series could not be told from the new one's.
      const std::string prefix = key.substr(0, key.find('@') + 1);
      const auto old = book.entries.lower_bound(prefix);
      if (old != book.entries.end() && old->first.starts_with(prefix)) book.entries.erase(old);
    }
    found = book.entries.emplace(std::move(key), Entry{{.kind = kind, .since_unix_ns = last_round_unix_ns_}})
                .first;
  }
  Touch(found->second, process);
  found->second.charged_at = now_;
  return &found->second.account;
}

void Ledger::AddCpuTime(const std::shared_ptr<const Process>& process, std::uint64_t cpu_ns) {
  for (const OwnerKind kind : kOwnerKinds) {
    if (Account* const account = AccountOf(kind, process, false)) account->cpu_ns += cpu_ns;
  }
}

std::size_t Ledger::PoolOf(Zone zone, const std::string& gpu_address) {
  for (std::size_t i = 0; i < pools_.size(); ++i) {
    if (pools_[i].zone == zone && pools_[i].gpu_address == gpu_address) return i;
  }
  pools_.push_back({.zone = zone, .gpu_address = gpu_address, .since_unix_ns = last_round_unix_ns_});
  return pools_.size() - 1;
}

void Ledger::Share(Zone zone, const std::string& gpu_address, std::uint64_t active_uj,
                   std::span<const Claim> claims) {
  const std::size_t pool = PoolOf(zone, gpu_address);
  pools_[pool].active_uj += active_uj;
  std::uint64_t left_uj = active_uj;
  for (const auto& [process, fraction] : claims) {
    if (!process->start_ticks) continue;
    const std::uint64_t given_uj =
        std::min(left_uj, ToMicrojoules(static_cast<double>(active_uj) / 1e6 * fraction));
    left_uj -= given_uj;
    for (const OwnerKind kind : kOwnerKinds) {
      Account* const account = AccountOf(kind, process, zone == Zone::kGpu);
      if (account == nullptr) continue;
      auto share = std::ranges::find(account->shares, pool, &EnergyShare::pool);
      if (share == account->shares.end()) share = account->shares.insert(share, {.pool = pool});
      share->energy_uj += given_uj;
      pools_[pool].shared_uj[IndexOf(kind)] += given_uj;
    }
  }
}

void Ledger::EndRound() {
  const Duration window = now_ - marked_at_.value_or(now_);
  const bool has_window = window >= kUtilizationWindow;
  if (has_window || !marked_at_) marked_at_ = now_;
  const auto measure_power = [&](Account& account) {
    for (EnergyShare& share : account.shares) {
      const std::uint64_t step_uj = share.energy_uj - std::exchange(share.energy_at_mark_uj, share.energy_uj);
      share.watts = static_cast<double>(step_uj) / 1e6 / Seconds(window);
    }
  };
  for (Book& book : books_) {
    // In a full book, an owner that lives but does nothing makes room too.
    const bool is_full = book.entries.size() >= RoomWithoutGpu();
    std::erase_if(book.entries, [&](const auto& item) {
      return now_ - (is_full ? item.second.charged_at : item.second.seen_at) > limits_.expiry;
    });
    if (has_window) measure_power(book.overflow);
    for (auto& [key, entry] : book.entries) {
      entry.account.has_departed = entry.seen_at != now_;
      if (has_window) measure_power(entry.account);
    }
  }
}

std::vector<Account> Ledger::Accounts() const {
  std::vector<Account> accounts;
  for (const Book& book : books_) {
    for (const auto& [key, entry] : book.entries) accounts.push_back(entry.account);
    if (!book.overflow.shares.empty()) accounts.push_back(book.overflow);
  }
  return accounts;
}

}  // namespace rigwatch
