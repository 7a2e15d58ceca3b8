#pragma once

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

FileHandles ParseFileNr(KernelText& text);

std::unique_ptr<Source> MakeUnameSource(Machine& machine);
std::unique_ptr<Source> MakeFilefdSource(Machine& machine);
std::unique_ptr<Source> MakeTimexSource(Machine& machine);

}  // namespace rigwatch::sources
