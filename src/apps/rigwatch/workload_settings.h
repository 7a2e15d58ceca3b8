#pragma once

#include <optional>
#include <span>

#include "apps/rigwatch/environment.h"

namespace rigwatch::app {

std::span<const Setting> WorkloadSettings();

// Decides which of the kubelet and the API server are asked, once all settings have been applied.
Result<> SetUpKubernetes(const Environment& environment, Settings& settings);

}  // namespace rigwatch::app
