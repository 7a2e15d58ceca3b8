#pragma once

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitDisks = 4096;

struct DiskHeading {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::string_view name;
};

// The two halves of a line of /proc/diskstats: most devices are filtered out, and need only the first.
std::optional<DiskHeading> ParseDiskHeading(KernelText& text);
void ParseDiskCounters(KernelText& text, DiskCounters& counters);

// The properties that the vocabularies use, from a file of /run/udev/data.
std::vector<UdevProperty> ParseUdevProperties(std::string_view text);

std::unique_ptr<Source> MakeDiskSource(Machine& machine);

}  // namespace rigwatch::sources
