// MIG devices. Their names, memory and processes come from the same functions as a GPU's.
#include <algorithm>

#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {
namespace {

unsigned SlotCount(const Folder& gpu) { return std::min(gpu.ReadOr("max_mig_devices", 0U), kMaxMigDevices); }

}  // namespace

Return nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    const Return code = folder.Read("mig_mode", current);
    return code == kSuccess ? Give(pending, folder.ReadOr("mig_mode_pending", *current)) : code;
  });
}

Return nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  // A GPU that lacks MIG answers 0 here, and not kNotSupported.
  return OnDevice(__func__, device, [&](const Folder& folder) { return Give(count, SlotCount(folder)); });
}

Return nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned index, Device* mig) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    unsigned mode = 0;
    if (const Return code = folder.Read("mig_mode", &mode); code != kSuccess) return code;
    if (index >= SlotCount(folder)) return kInvalidArgument;
    if (mode != 1 || !folder.Child("mig", index).Exists()) return kNotFound;
    return Give(mig, HandleOf({AddressOf(device)->gpu, index}));
  });
}

Return nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device mig, Device* device) {
  return OnDevice(__func__, mig, [&](const Folder&) {
    const Address address = *AddressOf(mig);
    return address.mig_slot ? Give(device, HandleOf({address.gpu})) : kInvalidArgument;
  });
}

Return nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_mig) {
  return OnDevice(__func__, device,
                  [&](const Folder&) { return Give(is_mig, AddressOf(device)->mig_slot ? 1U : 0U); });
}

Return nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return FromFiles(__func__, device, "gpu_instance_id", id);
}

Return nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return FromFiles(__func__, device, "compute_instance_id", id);
}

Return nvmlDeviceGetAttributes_v2(Device device, Attributes* attributes) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    unsigned multiprocessors = 0;
    if (const Return code = folder.Read("multiprocessor_count", &multiprocessors); code != kSuccess)
      return code;
    return Give(attributes, Attributes{
                                .multiprocessor_count = multiprocessors,
                                .shared_copy_engine_count = folder.ReadOr("copy_engine_count", 0U),
                                .shared_decoder_count = folder.ReadOr("decoder_count", 0U),
                                .shared_encoder_count = folder.ReadOr("encoder_count", 0U),
                                .shared_jpeg_count = folder.ReadOr("jpeg_count", 0U),
                                .shared_ofa_count = folder.ReadOr("ofa_count", 0U),
                                .gpu_instance_slice_count = folder.ReadOr("gpu_instance_slices", 0U),
                                .compute_instance_slice_count = folder.ReadOr("compute_instance_slices", 0U),
                                .memory_mib = folder.ReadOr<std::uint64_t>("memory_total_bytes", 0) >> 20,
                            });
  });
}

}  // namespace rigwatch::sim::nvml
