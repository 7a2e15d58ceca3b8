#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "net/blocking_pool.h"
#include "push/counters.h"
#include "push/spool.h"
#include "wire/otlp/encoder.h"

namespace rigwatch::push {

using SharedRequest = std::shared_ptr<const wire::otlp::Request>;

struct BacklogOptions {
  wire::otlp::Signal signal = wire::otlp::Signal::kMetrics;
  std::size_t limit_memory_bytes = 0;
  std::shared_ptr<const Spool> spool;  // null for none
  std::uint64_t limit_spool_bytes = 0;
  std::vector<SpoolRecord> spooled;  // what an earlier run left, of this signal
};

// The requests that one destination has yet to take, oldest first. Past a limit the oldest go, unless they
// are on their way.
//
// A request goes to the spool only once it has to wait, so a healthy agent leaves the disk alone. The disk is
// used off the loop, one call at a time. A request that cannot be written stays in memory.
class Backlog {
 public:
  // `on_change` is called when the disk has finished something: Borrow may have a request now.
  Backlog(net::EventLoop& loop, net::BlockingPool& pool, BacklogOptions options, Counters& counters,
          std::function<void()> on_change);

  void Add(SharedRequest request);

  // The first request, which no limit can then drop. Null if there is none, or while it is being read back.
  SharedRequest Borrow();
  // Some of its items are settled, one way or the other.
  void Settle(std::uint64_t items);
  // Ends the loan. `rest` is what has not been settled.
  void GiveBack(SharedRequest rest);
  void PopFront();

  // Writes what is waiting to the spool, if there is one; PersistAll tries again those that failed before.
  void Persist();
  void PersistAll();

  bool IsFrontSpooled() const { return !entries_.empty() && entries_.begin()->second.is_on_disk; }
  bool empty() const { return entries_.empty(); }
  bool is_using_disk() const { return is_using_disk_; }
  // What would be lost if the process ended now.
  std::uint64_t ItemsOnlyInMemory() const;

 private:
  struct Entry {
    SpoolRecord record;
    SharedRequest request;  // null if it is only on disk
    bool is_on_disk = false;
    std::uint64_t settled_items = 0;
    std::optional<SpoolRecord> superseded;  // the whole request's file, kept until the rest has its own
  };
  using Entries = std::map<std::uint64_t, Entry>;  // by sequence

  void Erase(Entries::iterator entry);
  void SetRequest(Entry& entry, SharedRequest request);
  void Remove(const SpoolRecord& record);
  void EnforceLimits();
  void Drop(Entries::iterator entry, DropReason reason, std::string_view cause);

  void UseDisk();
  void RunOnDisk(std::function<void(const Spool&)> work, std::function<void()> done);
  void Write(const Entry& entry);
  void ReadBack(const SpoolRecord& record);

  net::BlockingPool& pool_;
  BacklogOptions options_;
  Counters& counters_;
  std::function<void()> on_change_;
  Entries entries_;
  std::uint64_t next_sequence_ = 1;
  std::size_t memory_bytes_ = 0;

  // Entries in [next_to_write_, persist_before_) are to be written.
  std::uint64_t next_to_write_ = 0;
  std::uint64_t persist_before_ = 0;
  std::vector<SpoolRecord> to_remove_;
  bool is_front_lent_ = false;
  bool wants_front_ = false;
  bool read_last_ = false;
  bool is_using_disk_ = false;
  net::Timer persist_timer_;
  MonotonicTime read_again_at_;  // after a shortage that will pass
  net::Timer read_retry_timer_;

  // Each trouble is logged once, until the backlog has next been empty.
  std::array<bool, kDropReasonNames.size()> has_logged_drop_{};
  bool has_logged_write_error_ = false;
};

}  // namespace rigwatch::push
