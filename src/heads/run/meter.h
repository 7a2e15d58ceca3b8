#pragma once

#include <optional>

#include "base/unique_fd.h"
#include "heads/run/usage.h"
#include "sampler/sampler.h"

namespace rigwatch::heads {

// Samples the machine, and this process's siblings but `witness` with their descendants. It sends a byte on
// `socket` when it has its baseline, and goes on until an Ending comes back. It gives nothing if the socket
// closes first.
std::optional<Usage> MeterRun(UniqueFd socket, SamplerOptions options, pid_t witness);

}  // namespace rigwatch::heads
