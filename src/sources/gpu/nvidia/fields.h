#pragma once

#include "model/gpu.h"
#include "sources/gpu/nvidia/api.h"

namespace rigwatch::sources::nvml {

// Takes all that NVML offers as field values in one call, and asks singly for what an older driver does not.
void ReadFields(const Api& api, Caller& call, Device device, GpuReadings& readings);

}  // namespace rigwatch::sources::nvml
