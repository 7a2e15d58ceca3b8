#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

// The kernel counts in sectors of this size whatever the device's own.
inline constexpr std::uint64_t kSectorBytes = 512;

struct DiskCounters {
  Count reads;
  Count reads_merged;
  Count read_sectors;
  Count read_ms;
  Count writes;
  Count writes_merged;
  Count written_sectors;
  Count write_ms;
  Count in_flight;
  Count busy_ms;
  Count weighted_busy_ms;
  Count discards;
  Count discards_merged;
  Count discarded_sectors;
  Count discard_ms;
  Count flushes;
  Count flush_ms;
};

// Each layer counts the same I/O again, so a total must keep to one.
enum class DiskLayer : std::uint8_t {
  kUnknown,
  kWhole,
  kPartition,
  kStacked,  // built on other block devices: device-mapper, md
};

constexpr std::string_view Name(DiskLayer layer) {
  switch (layer) {
    case DiskLayer::kWhole:
      return "whole";
    case DiskLayer::kPartition:
      return "partition";
    case DiskLayer::kStacked:
      return "stacked";
    case DiskLayer::kUnknown:
      break;
  }
  return "unknown";
}

struct UdevProperty {
  std::string name;
  std::string value;
};

struct DiskIdentity {
  DiskLayer layer = DiskLayer::kUnknown;
  std::vector<UdevProperty> udev_properties;
};

struct Disk {
  std::string name;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  DiskCounters counters;
  std::int64_t counting_since_unix_ns = 0;
  std::shared_ptr<const DiskIdentity> identity;
};

struct FilesystemSpace {
  std::uint64_t size_bytes = 0;
  std::uint64_t free_bytes = 0;       // with the blocks reserved for root
  std::uint64_t available_bytes = 0;  // without them
  std::uint64_t inodes = 0;
  std::uint64_t free_inodes = 0;
};

struct Filesystem {
  std::string device;
  std::string mountpoint;
  std::string type;
  bool read_only = false;
  std::optional<FilesystemSpace> space;
  std::string unavailable;  // why `space` is empty
  bool stuck = false;
};

}  // namespace rigwatch
