#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

// Meters the packages, DRAM, the platform and, if they were read in the same sample, the GPUs.
std::unique_ptr<Source> MakeEnergySource(Machine& machine);

}  // namespace rigwatch::sources
