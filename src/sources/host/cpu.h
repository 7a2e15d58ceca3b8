#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

std::unique_ptr<Source> MakeCpuSource(Machine& machine);
std::unique_ptr<Source> MakeStatSource(Machine& machine);

}  // namespace rigwatch::sources
