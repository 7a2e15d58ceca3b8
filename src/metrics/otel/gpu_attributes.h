#pragma once

#include <string_view>
#include <vector>

#include "metrics/otel/sections.h"
#include "model/gpu.h"

namespace rigwatch::metrics::otel {

inline constexpr std::string_view kIndex = "gpu.index";
inline constexpr std::string_view kTask = "hw.gpu.task";
inline constexpr std::string_view kMigEnabled = "gpu.mig.enabled";
inline constexpr std::string_view kMigDevice = "gpu.mig.device_id";
inline constexpr std::string_view kMigParent = "gpu.parent.uuid";
inline constexpr std::string_view kMigInstance = "gpu.mig.instance_id";
inline constexpr std::string_view kMigProfile = "gpu.mig.profile";
inline constexpr std::string_view kPartition = "hw.gpu.partition";

// Those of a GPU or, if it is not null, of its partition.
inline void AssignGpuAttributes(const Gpu& gpu, const GpuPartition* partition,
                                std::vector<wire::Attribute>& attributes) {
  const bool has_own_name = partition != nullptr && !partition->name.empty();
  attributes = {{kHwId, partition != nullptr ? partition->id : gpu.report.id},
                {kHwName, has_own_name ? partition->name : gpu.report.name},
                {kHwType, "gpu"},
                {kVendor, Name(gpu.vendor)},
                {kIndex, gpu.index},
                {kGpuAddress, gpu.pci_address}};
  if (partition != nullptr && gpu.vendor == GpuVendor::kNvidia) {
    attributes.insert(attributes.end(), {{kMigEnabled, "true"},
                                         {kMigDevice, partition->id},
                                         {kMigParent, gpu.report.id},
                                         {kMigInstance, partition->number},
                                         {kMigProfile, partition->profile}});
  } else if (partition != nullptr) {
    attributes.insert(attributes.end(), {{kParent, gpu.report.id}, {kPartition, partition->number}});
  }
}

}  // namespace rigwatch::metrics::otel
