#include "sim/standins/cuda/driver.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace rigwatch::standin::cuda {
namespace {

constexpr Code kOutOfMemory = 2;
constexpr Code kNotReady = 600;
constexpr int kLimitOrdinals = 16;
constexpr std::size_t kMemoryBytes = std::size_t{1} << 40;
// The stream or event with this handle never finishes.
constexpr std::uintptr_t kBusyHandle = 0xb051;

// Nothing lies at these addresses.
constexpr std::uintptr_t kHandleStep = 0x100;
std::atomic<std::uintptr_t> last_handle = 0x70'0000'0000'0000;

Code NewHandle(Handle* handle) {
  *handle = reinterpret_cast<Handle>(last_handle += kHandleStep);  // NOLINT(performance-no-int-to-ptr)
  return kSuccess;
}

Code Allocate(Handle* address, std::size_t bytes) {
  return bytes > kMemoryBytes ? kOutOfMemory : NewHandle(address);
}
Code Named(Handle* handle, const char* name) {
  return std::strlen(name) == 0 ? kInvalidValue : NewHandle(handle);
}
Code Query(Handle handle) {
  return reinterpret_cast<std::uintptr_t>(handle) == kBusyHandle ? kNotReady : kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
extern "C" {

Code cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < kLimitOrdinals ? kSuccess : kInvalidValue;
}
Code cuDeviceGetCount(int* count) {
  *count = 1;
  return kSuccess;
}
Code cuGetErrorString(Code, const char** text) {
  *text = "the stand-in refuses";
  return kSuccess;
}
// The newest handle is given out again.
Code cuModuleUnload(Handle) {
  last_handle -= kHandleStep;
  return kSuccess;
}
Code cuMemAllocHost_v2(void** address, std::size_t bytes) {
  *address = std::malloc(bytes);
  return *address == nullptr ? kOutOfMemory : kSuccess;
}

Code cuDevicePrimaryCtxRetain(Handle* context, int) { return NewHandle(context); }
Code cuModuleLoadData(Handle* module, const void*) { return NewHandle(module); }
Code cuStreamCreate(Handle* stream, unsigned) { return NewHandle(stream); }
Code cuModuleGetFunction(Handle* function, Handle, const char* name) { return Named(function, name); }
Code cuLibraryGetKernel(Handle* kernel, Handle, const char* name) { return Named(kernel, name); }
Code cuKernelGetFunction(Handle* function, Handle) { return NewHandle(function); }
Code cuMemAlloc_v2(Handle* address, std::size_t bytes) { return Allocate(address, bytes); }
Code cuMemAllocManaged(Handle* address, std::size_t bytes, unsigned) { return Allocate(address, bytes); }
Code cuMemAllocAsync(Handle* address, std::size_t bytes, Handle) { return Allocate(address, bytes); }
Code cuStreamQuery(Handle stream) { return Query(stream); }
Code cuEventQuery(Handle event) { return Query(event); }

Code cuInit(unsigned) { return kSuccess; }
Code cuCtxSetCurrent(Handle) { return kSuccess; }
Code cuCtxSynchronize() { return kSuccess; }
Code cuStreamSynchronize(Handle) { return kSuccess; }
Code cuEventRecord(Handle, Handle) { return kSuccess; }
Code cuEventSynchronize(Handle) { return kSuccess; }
Code cuStreamEndCapture(Handle, Handle*) { return kSuccess; }
Code cuMemcpyHtoDAsync_v2(Handle, const void*, std::size_t, Handle) { return kSuccess; }
Code cuGraphLaunch(Handle, Handle) { return kSuccess; }
Code cuMemFree_v2(Handle) { return kSuccess; }
Code cuMemFreeAsync(Handle, Handle) { return kSuccess; }
Code cuMemsetD8_v2(Handle, unsigned char, std::size_t) { return kSuccess; }
Code cuMemcpy(Handle, const void*, std::size_t) { return kSuccess; }
Code cuMemcpyAsync(Handle, const void*, std::size_t, Handle) { return kSuccess; }
Code cuMemcpyHtoD_v2(Handle, const void*, std::size_t) { return kSuccess; }
Code cuMemcpyDtoHAsync_v2(void*, Handle, std::size_t, Handle) { return kSuccess; }
Code cuLaunchKernelEx(const DriverLaunchConfig*, Handle, void**, void**) { return kSuccess; }
Code cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
                    void**, void**) {
  return kSuccess;
}
Code cuLaunchKernel_ptsz(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
                         void**, void**) {
  return kSuccess;
}
Code cuLaunchCooperativeKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                               Handle, void**) {
  return kSuccess;
}
}
// NOLINTEND(readability-named-parameter)

}  // namespace rigwatch::standin::cuda
