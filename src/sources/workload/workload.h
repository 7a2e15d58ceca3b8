#pragma once

#include "sources/source.h"

namespace rigwatch::sources {

// Who uses the GPUs and the energy. It works from the gpu and energy sources' readings.
std::unique_ptr<Source> MakeProcessSource(Machine& machine);

}  // namespace rigwatch::sources
