#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sources/cuda/kernel/abi.h"
#include "sources/cuda/tracer/mappings.h"

namespace rigwatch::sources::cuda {

inline constexpr std::size_t kLimitKernelNameBytes = 512;

// A name that is not mangled stays as it is. One past the limit is cut, and ends with "...".
std::string Demangle(std::string_view mangled);

// The kernel's mangled name, from that of the function that nvcc writes to launch it; empty for any other.
std::string_view KernelOfDeviceStub(std::string_view function);

// The name of each kernel, or an empty one, from the symbols of the process's files. It can block for ever.
std::vector<std::string> FindKernelNames(const ProcessPlace& process, std::span<const Mapping> mappings,
                                         std::span<const ProbeOrigin> origins);

}  // namespace rigwatch::sources::cuda
