#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitMounts = 4096;

std::unique_ptr<Source> MakeFilesystemSource(Machine& machine);

}  // namespace rigwatch::sources
