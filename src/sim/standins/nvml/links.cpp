// PCIe and NVLink.
#include <chrono>
#include <thread>

#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {

Return nvmlDeviceGetPcieThroughput(Device device, unsigned direction, unsigned* kb_per_s) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (direction > 1) return kInvalidArgument;
    const Return code = folder.Read(direction == 0 ? "pcie_tx_kb_per_s" : "pcie_rx_kb_per_s", kb_per_s);
    // The driver watches a counter for this long, and callers must be built to bear that.
    if (code == kSuccess) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return code;
  });
}

Return nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* active) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!folder.Has("nvlink0")) return kNotSupported;
    const Folder state = folder.Child("nvlink", link);
    return state.Exists() ? state.Read("active", active) : kInvalidArgument;
  });
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return FromFiles(__func__, device, "pcie_replays", count);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return FromFiles(__func__, device, "pcie_link_width", lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return FromFiles(__func__, device, "pcie_max_link_width", lanes);
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return FromFiles(__func__, device, "pcie_link_generation", generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return FromFiles(__func__, device, "pcie_max_link_generation", generation);
}

}  // namespace rigwatch::sim::nvml
