#include "sources/cuda/tracer/functions.h"

#include <algorithm>
#include <array>

namespace rigwatch::sources::cuda {
namespace {

constexpr std::uint64_t Copy(ProbeOperation operation, ProbeCopyKind kind) {
  return operation | (static_cast<std::uint64_t>(kind) << kCookieCopyKindShift);
}

struct Probed {
  std::string_view name;
  std::uint64_t cookie;
};

// Each has a form for per-thread default streams too, wherever the library has one.
constexpr auto kProbed = std::to_array<Probed>({
    {"cudaLaunchKernel", kProbeLaunchWithDims},
    {"cudaLaunchCooperativeKernel", kProbeLaunchWithDims},
    {"__cudaLaunchKernel", kProbeLaunchWithDims},
    {"cudaLaunchKernelExC", kProbeLaunchWithConfig},
    {"cudaGraphLaunch", kProbeLaunchGraph},
    {"__cudaGetKernel", kProbeNoteStub},
    {"cudaMalloc", kProbeAllocate},
    {"cudaMallocManaged", kProbeAllocate},
    {"cudaMallocAsync", kProbeAllocate},
    {"cudaMallocFromPoolAsync", kProbeAllocate},
    {"cudaFree", kProbeFree},
    {"cudaFreeAsync", kProbeFree},
    {"cudaMemcpy", Copy(kProbeCopyAndWait, kCopyKindInArgument)},
    {"cudaMemcpyAsync", Copy(kProbeCopy, kCopyKindInArgument)},
    {"cudaStreamSynchronize", kProbeSyncStream},
    {"cudaStreamQuery", kProbeSyncStream},
    {"cudaDeviceSynchronize", kProbeSyncDevice},
    {"cudaEventRecord", kProbeRecordEvent},
    {"cudaEventRecordWithFlags", kProbeRecordEvent},
    {"cudaEventSynchronize", kProbeSyncEvent},
    {"cudaEventQuery", kProbeQueryEvent},
    {"cudaStreamEndCapture", kProbeEndCapture},
    {"cudaSetDevice", kProbeSetDevice},

    {"cuInit", kProbeAnnounce},
    {"cuLaunchKernel", kProbeLaunchWithScalars},
    {"cuLaunchCooperativeKernel", kProbeLaunchWithScalars},
    {"cuLaunchKernelEx", kProbeLaunchWithConfig},
    {"cuGraphLaunch", kProbeLaunchGraph},
    {"cuMemAlloc_v2", kProbeAllocate},
    {"cuMemAllocManaged", kProbeAllocate},
    {"cuMemAllocAsync", kProbeAllocate},
    {"cuMemAllocFromPoolAsync", kProbeAllocate},
    {"cuMemCreate", kProbeAllocate},
    {"cuMemFree_v2", kProbeFree},
    {"cuMemFreeAsync", kProbeFree},
    {"cuMemRelease", kProbeFree},
    {"cuMemcpy", Copy(kProbeCopyAndWait, kCopyUnknown)},
    {"cuMemcpyHtoD_v2", Copy(kProbeCopyAndWait, kCopyHostToDevice)},
    {"cuMemcpyDtoH_v2", Copy(kProbeCopyAndWait, kCopyDeviceToHost)},
    {"cuMemcpyDtoD_v2", Copy(kProbeCopyAndWait, kCopyDeviceToDevice)},
    {"cuMemcpyAsync", Copy(kProbeCopy, kCopyUnknown)},
    {"cuMemcpyHtoDAsync_v2", Copy(kProbeCopy, kCopyHostToDevice)},
    {"cuMemcpyDtoHAsync_v2", Copy(kProbeCopy, kCopyDeviceToHost)},
    {"cuMemcpyDtoDAsync_v2", Copy(kProbeCopy, kCopyDeviceToDevice)},
    {"cuStreamSynchronize", kProbeSyncStream},
    {"cuStreamQuery", kProbeSyncStream},
    {"cuCtxSynchronize", kProbeSyncDevice},
    {"cuCtxSynchronize_v2", kProbeSyncDevice},
    {"cuEventRecord", kProbeRecordEvent},
    {"cuEventRecordWithFlags", kProbeRecordEvent},
    {"cuEventSynchronize", kProbeSyncEvent},
    {"cuEventQuery", kProbeQueryEvent},
    {"cuStreamEndCapture", kProbeEndCapture},
    {"cuDevicePrimaryCtxRetain", kProbeRetainContext},
    {"cuCtxSetCurrent", kProbeSetContext},
    {"cuModuleGetFunction", kProbeNameKernel},
    {"cuLibraryGetKernel", kProbeNameKernel},
    {"cuKernelGetFunction", kProbeAliasKernel},
});

std::optional<std::uint64_t> CookieOf(std::string_view name) {
  std::uint64_t flags = name.starts_with("cuda") || name.starts_with("__") ? 0 : kCookieDriver;
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) {
    name.remove_suffix(5);
    flags |= kCookiePerThread;
  }
  const auto found = std::ranges::find(kProbed, name, &Probed::name);
  return found == kProbed.end() ? std::nullopt : std::optional(found->cookie | flags);
}

// __cudaLaunchKernel is known as a mere jump into cudaLaunchKernel, where a second probe would double the
// cost.
bool OnlyForwards(const ElfFile::Function& function, const std::vector<ElfFile::Function>& all) {
  constexpr std::uint64_t kLongestJumpBytes = 32;
  return function.name.starts_with("__cudaLaunch") && function.size_bytes <= kLongestJumpBytes &&
         std::ranges::count(all, function.name.substr(2), &ElfFile::Function::name) > 0;
}

}  // namespace

std::vector<ProbeSite> FindProbeSites(const ElfFile& file) {
  const auto functions =
      file.FindCudaFunctions([](std::string_view name) { return CookieOf(name).has_value(); });
  std::vector<ProbeSite> sites;
  for (const ElfFile::Function& function : functions) {
    if (!OnlyForwards(function, functions) &&
        std::ranges::count(sites, function.file_offset, &ProbeSite::file_offset) == 0)
      sites.push_back({function.file_offset, *CookieOf(function.name)});
  }
  return sites;
}

}  // namespace rigwatch::sources::cuda
