#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

// CUDA calls, which a child process traces by eBPF.
std::unique_ptr<Source> MakeCudaSource(Machine& machine);

}  // namespace rigwatch::sources
