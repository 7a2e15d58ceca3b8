#pragma once

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

Load ParseLoadavg(KernelText& text);
Stall ParsePressure(KernelText& text);

std::unique_ptr<Source> MakeLoadSource(Machine& machine);
std::unique_ptr<Source> MakePressureSource(Machine& machine);

}  // namespace rigwatch::sources
