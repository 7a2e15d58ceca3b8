#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/readings.h"

namespace rigwatch::sources {

// Intel's video engines both encode and decode. As for the device, they count as the encoder.
enum class EngineTask : std::uint8_t { kGeneral, kEncoder, kDecoder };

struct DrmEngine {
  std::string name;
  EngineTask task = EngineTask::kGeneral;
  std::uint64_t capacity = 1;
  Count busy_ns;
  Count busy_cycles;
  Count total_cycles;
  Count most_hertz;
};

// One open file of a GPU, which several descriptors in several processes may share.
struct DrmClient {
  std::string pci_address;
  std::uint64_t id = 0;
  Count memory_bytes;  // on the card; on a GPU that has none, in the system's memory
  std::vector<DrmEngine> engines;
};

// /proc/PID/fdinfo/FD; nothing unless it is of a DRM client on PCI.
std::optional<DrmClient> ParseDrmFdinfo(std::string_view text);

// The share of `seconds` that an engine was busy. Raises the counters of `after` that have stepped back.
Real BusyRatioBetween(const DrmEngine& before, DrmEngine& after, double seconds);

}  // namespace rigwatch::sources
