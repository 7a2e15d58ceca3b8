#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/process.h"

namespace rigwatch::sources {

struct ProcessStat {
  std::string_view name;
  ProcessState state = ProcessState::kUnknown;
  std::uint32_t parent_pid = 0;
  bool is_kernel_thread = false;
  std::uint64_t cpu_ticks = 0;  // user and system, without its children's
  std::uint64_t threads = 0;
  std::uint64_t start_ticks = 0;  // since the boot
  std::uint64_t virtual_bytes = 0;
  std::uint64_t resident_pages = 0;
};

// /proc/PID/stat. The name may hold spaces, brackets and newlines.
std::optional<ProcessStat> ParseProcessStat(std::string_view text);

}  // namespace rigwatch::sources
