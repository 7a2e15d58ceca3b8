#pragma once

#include <memory>

#include "sources/gpu/nvidia/api.h"
#include "sources/gpu/reader.h"

namespace rigwatch::sources::nvml {

std::unique_ptr<GpuReader> MakeDeviceReader(const Api& api, Device device);

}  // namespace rigwatch::sources::nvml
