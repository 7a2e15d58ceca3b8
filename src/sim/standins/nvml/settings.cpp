// Limits and modes. They can only be read.
#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* mw) {
  return FromFiles(__func__, device, "enforced_power_limit_mw", mw);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* mw) {
  return FromFiles(__func__, device, "power_limit_mw", mw);
}

Return nvmlDeviceGetPowerManagementDefaultLimit(Device device, unsigned* mw) {
  return FromFiles(__func__, device, "power_default_limit_mw", mw);
}

Return nvmlDeviceGetPowerManagementLimitConstraints(Device device, unsigned* min_mw, unsigned* max_mw) {
  return FromFiles(__func__, device, "power_min_limit_mw", min_mw, "power_max_limit_mw", max_mw);
}

Return nvmlDeviceGetPersistenceMode(Device device, unsigned* mode) {
  return FromFiles(__func__, device, "persistence_mode", mode);
}

Return nvmlDeviceGetComputeMode(Device device, unsigned* mode) {
  return FromFiles(__func__, device, "compute_mode", mode);
}

Return nvmlDeviceGetDisplayActive(Device device, unsigned* active) {
  return FromFiles(__func__, device, "display_active", active);
}

Return nvmlDeviceGetDisplayMode(Device device, unsigned* mode) {
  return FromFiles(__func__, device, "display_mode", mode);
}

// Only Windows has driver models, but nvitop asks everywhere.
Return nvmlDeviceGetDriverModel_v2(Device device, unsigned* /*current*/, unsigned* /*pending*/) {
  return OnDevice(__func__, device, [](const Folder&) { return kNotSupported; });
}

}  // namespace rigwatch::sim::nvml
