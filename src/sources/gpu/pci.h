#pragma once

#include <set>
#include <string>
#include <vector>

#include "sources/gpu/reader.h"

namespace rigwatch::sources {

// Finds the GPUs of the three vendors on PCI. Like the functions below, it reads only what the kernel has in
// memory, so it wakes no device and cannot block.
class PciScanner {
 public:
  explicit PciScanner(std::string directory) : directory_(std::move(directory)) {}

  // By address.
  Result<std::vector<PciGpu>> Scan();

 private:
  std::string directory_;
  std::set<std::string> other_devices_;  // which need no second look
};

// Whether its driver is one that the agent can read.
bool HasUsableDriver(const PciGpu& gpu);

bool IsSuspended(const PciGpu& gpu);

// Whether it would suspend if it were left alone. `root` has no final slash.
bool CanSleep(const PciGpu& gpu, const std::string& root);

}  // namespace rigwatch::sources
