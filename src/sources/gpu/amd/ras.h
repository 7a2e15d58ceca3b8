#pragma once

#include <cstddef>

#include "model/gpu.h"
#include "sources/gpu/drm/device_files.h"

namespace rigwatch::sources::amd {

// Adds up the error counts that amdgpu keeps for each block of the chip, under ras/.
class RasCounts {
 public:
  void Read(drm::DeviceFiles& files, GpuReadings& readings);

 private:
  std::size_t most_blocks_ = 0;  // that have answered in one read
};

}  // namespace rigwatch::sources::amd
