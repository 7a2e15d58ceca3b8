#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

struct ProcessStat {
  std::string_view name;
  std::uint64_t threads = 0;
  std::uint64_t virtual_bytes = 0;
};

// /proc/PID/stat. The name may hold spaces, brackets and newlines.
std::optional<ProcessStat> ParseProcessStat(std::string_view text);

std::unique_ptr<Source> MakeSelfSource(Machine& machine);

}  // namespace rigwatch::sources
