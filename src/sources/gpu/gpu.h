#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitGpus = 128;

std::unique_ptr<Source> MakeGpuSource(Machine& machine);

}  // namespace rigwatch::sources
