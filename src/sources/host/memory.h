#pragma once

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

void ParseMeminfo(KernelText& text, Memory& memory);

std::unique_ptr<Source> MakeMemorySource(Machine& machine);

}  // namespace rigwatch::sources
