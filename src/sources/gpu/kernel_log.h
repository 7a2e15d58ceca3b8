#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "sources/gpu/reader.h"

namespace rigwatch::sources {

// A record of /dev/kmsg, such as "4,901,5000000,-;NVRM: Xid (PCI:0000:05:00): 79, pid=1, ...". The time is
// counted from the boot. Only the kernel's own records count, since programs can write there too.
std::optional<XidEvent> ParseXidRecord(std::string_view record);

// Follows the kernel log for NVIDIA's XID errors, from its oldest record on. Some reach only the log.
class XidLog {
 public:
  explicit XidLog(std::string path) : path_(std::move(path)) {}

  // Never waits for a record.
  Result<std::vector<XidEvent>> TakeNew(std::int64_t boot_unix_ns);

 private:
  std::string path_;
  UniqueFd fd_;
  std::string unfinished_line_;
};

}  // namespace rigwatch::sources
