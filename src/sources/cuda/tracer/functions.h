#pragma once

#include <vector>

#include "sources/cuda/tracer/elf_file.h"
#include "sources/cuda/tracer/links.h"

namespace rigwatch::sources::cuda {

// Where a file defines the CUDA functions that are probed; each place once.
std::vector<ProbeSite> FindProbeSites(const ElfFile& file);

}  // namespace rigwatch::sources::cuda
