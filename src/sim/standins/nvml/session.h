#pragma once

namespace rigwatch::sim::nvml {

// Whether nvmlInit has succeeded more often than nvmlShutdown.
bool IsInitialized();

}  // namespace rigwatch::sim::nvml
