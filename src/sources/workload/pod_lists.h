#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/pods.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitPods = 4096;
inline constexpr std::size_t kLimitDeviceGrants = 16'384;

// The API's PodList, in JSON. Only the labels whose keys are in `label_keys` are kept.
Result<std::vector<Pod>> ParsePodList(std::string_view json, std::span<const std::string> label_keys);

// The kubelet's ListPodResourcesResponse.
Result<std::vector<DeviceGrant>> ParsePodResources(std::string_view message);

}  // namespace rigwatch::sources
