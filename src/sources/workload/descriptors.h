#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "sources/workload/process_table.h"

namespace rigwatch::sources {

struct Descriptor {
  std::uint32_t number = 0;
  std::string device;  // what follows the prefix: "renderD128"
};

// A process's descriptors of the files whose paths start with `prefix`. Adds all that it saw to `seen`.
Result<std::vector<Descriptor>> FindDescriptors(const std::string& folder, std::string_view prefix,
                                                std::size_t& seen);

// Knows which processes have a DRM device open, without listing every descriptor each time: a process that
// has not run cannot have opened one, and those that have run take turns.
class DrmHolders {
 public:
  struct Holder {
    std::uint64_t start_ticks = 0;
    std::vector<Descriptor> descriptors;
  };

  // After the table's sweep.
  void Update(const ProcessTable& table, MonotonicTime now);

  const std::map<std::uint32_t, Holder>& holders() const { return holders_; }
  std::size_t unreadable_processes() const { return unreadable_.size(); }

 private:
  // Returns how many descriptors it saw.
  std::size_t Scan(const ProcessTable& table, const ProcessTable::Entry& entry);

  std::map<std::uint32_t, Holder> holders_;
  std::set<std::uint32_t> unreadable_;
  std::deque<std::uint32_t> turns_;
  std::unordered_set<std::uint32_t> has_turn_;
  std::optional<MonotonicTime> updated_at_;
};

}  // namespace rigwatch::sources
