#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/name_filter.h"
#include "base/text.h"
#include "sources/report.h"

namespace rigwatch::sources {

// What a source remembers of each device between reads. It applies the filter once for each name, holds the
// count to a limit, and forgets devices that have gone.
template <typename State>
class DeviceTable {
 public:
  struct Device {
    State state{};
    // The time from which its counters count: the boot, or else the last moment it was seen not to exist.
    std::int64_t counting_since_unix_ns = 0;
  };

  DeviceTable(const NameFilter& filter, std::size_t limit, std::int64_t boot_unix_ns)
      : filter_(filter), limit_(limit), boot_unix_ns_(boot_unix_ns), absent_at_unix_ns_(boot_unix_ns) {}

  // Null if the device is filtered out, is past the limit, or has been visited in this pass already.
  Device* Visit(std::string_view name) {
    auto found = entries_.find(name);
    if (found == entries_.end()) {
      std::string key(name);
      const bool is_allowed = filter_.Allows(key);
      // Names that are filtered out are remembered only to save matching them again.
      if (is_allowed ? allowed_count_ >= limit_ : entries_.size() - allowed_count_ >= limit_) {
        dropped_ += is_allowed ? 1 : 0;
        return nullptr;
      }
      allowed_count_ += is_allowed ? 1 : 0;
      found =
          entries_.emplace(std::move(key), Entry{{.counting_since_unix_ns = absent_at_unix_ns_}, is_allowed})
              .first;
    }
    Entry& entry = found->second;
    if (entry.pass == pass_) return nullptr;
    entry.pass = pass_;
    ++visited_;
    return entry.is_allowed ? &entry.device : nullptr;
  }

  // For a device whose counters fell: it was reset, or replaced, after the last pass.
  void Restart(Device& device) const { device = {.counting_since_unix_ns = last_pass_unix_ns_}; }

  void EndPass(std::int64_t unix_ns, bool saw_whole_list, std::string_view things, Report& report) {
    report.OverLimit(dropped_, things, limit_);
    // A device that a bad read left out has not gone. The table must not stay full of such, though.
    if (visited_ != entries_.size() && (saw_whole_list || dropped_ > 0)) {
      std::erase_if(entries_, [&](const auto& item) {
        const bool departed = item.second.pass != pass_;
        if (departed && item.second.is_allowed) --allowed_count_;
        return departed;
      });
    }
    absent_at_unix_ns_ = saw_whole_list && dropped_ == 0 ? unix_ns : boot_unix_ns_;
    last_pass_unix_ns_ = unix_ns;
    ++pass_;
    visited_ = 0;
    dropped_ = 0;
  }

 private:
  struct Entry {
    Device device;
    bool is_allowed = false;
    std::uint64_t pass = 0;
  };

  const NameFilter& filter_;
  std::size_t limit_;
  std::int64_t boot_unix_ns_;
  std::int64_t absent_at_unix_ns_;
  std::int64_t last_pass_unix_ns_ = 0;
  StringMap<Entry> entries_;
  std::size_t allowed_count_ = 0;
  std::uint64_t pass_ = 1;
  std::size_t visited_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace rigwatch::sources
