// The stand-in libcudart.so.13. Like the real one, it passes each call on to the driver.

#include <map>
#include <mutex>

#include "sim/standins/cuda/driver.h"

namespace rigwatch::standin::cuda {

struct LaunchConfig {
  Dim3 grid, block;
  std::size_t shared_bytes;
  Handle stream;
};

namespace {

constexpr unsigned kLimitBlockThreads = 1024;

struct Registered {
  const char* name = nullptr;
  Handle function = nullptr;
};
std::mutex registry_mutex;
std::map<Handle, Registered> registry;

// A kernel is loaded at its first launch.
Handle FunctionOf(Handle stub) {
  const std::scoped_lock lock(registry_mutex);
  const auto found = registry.find(stub);
  if (found == registry.end()) return stub;
  if (found->second.function == nullptr)
    cuModuleGetFunction(&found->second.function, nullptr, found->second.name);
  return found->second.function;
}

Handle PerThread(Handle stream) {
  return stream != nullptr ? stream : reinterpret_cast<Handle>(2);  // NOLINT(performance-no-int-to-ptr)
}

Code Launch(Handle stub, Dim3 grid, Dim3 block, void** arguments, std::size_t shared_bytes, Handle stream) {
  if (block.x > kLimitBlockThreads) return kInvalidValue;
  return cuLaunchKernel(FunctionOf(stub), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                        static_cast<unsigned>(shared_bytes), stream, arguments, nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
extern "C" {

void __cudaRegisterFunction(void**, Handle stub, char*, const char* name) {
  const std::scoped_lock lock(registry_mutex);
  registry[stub] = {name};
}

Code cudaLaunchKernel(Handle stub, Dim3 grid, Dim3 block, void** arguments, std::size_t shared_bytes,
                      Handle stream) {
  return Launch(stub, grid, block, arguments, shared_bytes, stream);
}
// Longer than the real one's bare jump, so that both get a probe.
Code __cudaLaunchKernel(Handle stub, Dim3 grid, Dim3 block, void** arguments, std::size_t shared_bytes,
                        Handle stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}
Code cudaLaunchKernel_ptsz(Handle stub, Dim3 grid, Dim3 block, void** arguments, std::size_t shared_bytes,
                           Handle stream) {
  return Launch(stub, grid, block, arguments, shared_bytes, PerThread(stream));
}
Code cudaLaunchCooperativeKernel(Handle stub, Dim3 grid, Dim3 block, void** arguments,
                                 std::size_t shared_bytes, Handle stream) {
  return Launch(stub, grid, block, arguments, shared_bytes, stream);
}
Code cudaLaunchKernelExC(const LaunchConfig* config, Handle stub, void** arguments) {
  if (config == nullptr) return kInvalidValue;
  const DriverLaunchConfig passed{config->grid, config->block, static_cast<unsigned>(config->shared_bytes),
                                  config->stream};
  return cuLaunchKernelEx(&passed, FunctionOf(stub), arguments, nullptr);
}

Code cudaSetDevice(int ordinal) {
  int device = 0;
  return cuDeviceGet(&device, ordinal);
}

Code cudaGraphLaunch(Handle graph, Handle stream) { return cuGraphLaunch(graph, stream); }
Code cudaGraphLaunch_ptsz(Handle graph, Handle stream) { return cuGraphLaunch(graph, PerThread(stream)); }
Code cudaMalloc(Handle* address, std::size_t bytes) { return cuMemAlloc_v2(address, bytes); }
Code cudaMallocManaged(Handle* address, std::size_t bytes, unsigned flags) {
  return cuMemAllocManaged(address, bytes, flags);
}
Code cudaMallocAsync(Handle* address, std::size_t bytes, Handle stream) {
  return cuMemAllocAsync(address, bytes, stream);
}
Code cudaMallocAsync_ptsz(Handle* address, std::size_t bytes, Handle stream) {
  return cuMemAllocAsync(address, bytes, PerThread(stream));
}
Code cudaFree(Handle address) { return cuMemFree_v2(address); }
Code cudaFreeAsync(Handle address, Handle stream) { return cuMemFreeAsync(address, stream); }
Code cudaMemcpy(Handle to, const void* from, std::size_t bytes, int) { return cuMemcpy(to, from, bytes); }
Code cudaMemcpy_ptds(Handle to, const void* from, std::size_t bytes, int) {
  return cuMemcpy(to, from, bytes);
}
Code cudaMemcpyAsync(Handle to, const void* from, std::size_t bytes, int, Handle stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
Code cudaMemcpyAsync_ptsz(Handle to, const void* from, std::size_t bytes, int, Handle stream) {
  return cuMemcpyAsync(to, from, bytes, PerThread(stream));
}
Code cudaStreamSynchronize(Handle stream) { return cuStreamSynchronize(stream); }
Code cudaStreamSynchronize_ptsz(Handle stream) { return cuStreamSynchronize(PerThread(stream)); }
Code cudaStreamQuery(Handle stream) { return cuStreamQuery(stream); }
Code cudaDeviceSynchronize() { return cuCtxSynchronize(); }
Code cudaEventRecord(Handle event, Handle stream) { return cuEventRecord(event, stream); }
Code cudaEventRecord_ptsz(Handle event, Handle stream) { return cuEventRecord(event, PerThread(stream)); }
Code cudaEventSynchronize(Handle event) { return cuEventSynchronize(event); }
Code cudaEventQuery(Handle event) { return cuEventQuery(event); }
}
// NOLINTEND(readability-named-parameter)

}  // namespace rigwatch::standin::cuda
