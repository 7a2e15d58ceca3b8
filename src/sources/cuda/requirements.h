#pragma once

#include <string_view>

#include "base/result.h"

namespace rigwatch::sources::cuda {

// Whether this kernel and these privileges allow tracing. The error says what is missing, and how to get it.
Result<> CheckRequirements();

// Whether a return probe on x86-64 would kill a process that is under a seccomp filter, as in a container.
// `release` is as from uname.
bool ReturnProbesCanKill(std::string_view release);

}  // namespace rigwatch::sources::cuda
