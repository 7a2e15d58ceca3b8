#pragma once

#include <string>

#include "sources/workload/drm_users.h"

namespace rigwatch::sources {

// The GPU memory of ROCm's processes, from /sys/class/kfd/kfd. Their pids are those of the host.
ClientsByGpu ReadKfdUsers(const std::string& directory, const Gpus& gpus);

}  // namespace rigwatch::sources
