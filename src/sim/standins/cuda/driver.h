#pragma once

#include <cstddef>
#include <cstdint>

// The stand-in libcuda.so.1, as far as the stand-in runtime calls it. It runs nothing.
namespace rigwatch::standin::cuda {

using Code = int;
using Handle = void*;

inline constexpr Code kSuccess = 0;
inline constexpr Code kInvalidValue = 1;

struct Dim3 {
  unsigned x, y, z;
};

struct DriverLaunchConfig {
  Dim3 grid, block;
  unsigned shared_bytes;
  Handle stream;
};

extern "C" {
Code cuDeviceGet(int* device, int ordinal);
Code cuModuleGetFunction(Handle* function, Handle module, const char* name);
Code cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                    unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream,
                    void** parameters, void** extra);
Code cuLaunchKernelEx(const DriverLaunchConfig* config, Handle function, void** parameters, void** extra);
Code cuGraphLaunch(Handle graph, Handle stream);
Code cuMemAlloc_v2(Handle* address, std::size_t bytes);
Code cuMemAllocManaged(Handle* address, std::size_t bytes, unsigned flags);
Code cuMemAllocAsync(Handle* address, std::size_t bytes, Handle stream);
Code cuMemFree_v2(Handle address);
Code cuMemFreeAsync(Handle address, Handle stream);
Code cuMemcpy(Handle to, const void* from, std::size_t bytes);
Code cuMemcpyAsync(Handle to, const void* from, std::size_t bytes, Handle stream);
Code cuStreamSynchronize(Handle stream);
Code cuStreamQuery(Handle stream);
Code cuCtxSynchronize();
Code cuEventRecord(Handle event, Handle stream);
Code cuEventSynchronize(Handle event);
Code cuEventQuery(Handle event);
}

}  // namespace rigwatch::standin::cuda
