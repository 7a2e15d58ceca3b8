#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/host/kernel_text.h"

namespace rigwatch::sources {

struct DeviceNumber {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  auto operator<=>(const DeviceNumber&) const = default;
};

struct Mount {
  std::optional<DeviceNumber> number;  // mountinfo has it, mounts does not
  std::string device;
  std::string mountpoint;
  std::string type;
  bool read_only = false;
};

// Reads either /proc/PID/mountinfo or /proc/PID/mounts.
std::vector<Mount> ParseMountTable(KernelText& text);

// Filesystems of the kernel's own, and views of others, which have no space to run out of.
bool IsPseudoFilesystem(std::string_view type);

// Whether a path on such a filesystem is resolved, and statfs answered, from the kernel's memory.
// Types that are not known to be are taken to block.
bool AnswersFromMemory(std::string_view type);

}  // namespace rigwatch::sources
