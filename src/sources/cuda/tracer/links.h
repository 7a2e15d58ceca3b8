#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sources/cuda/tracer/program.h"

namespace rigwatch::sources::cuda {

// BPF_TRACE_UPROBE_MULTI, which is newer than Debian 12's headers and libbpf.
inline constexpr std::uint32_t kMultiLinkAttachType = 48;

struct ProbeSite {
  std::uint64_t file_offset = 0;
  std::uint64_t cookie = 0;

  bool needs_return() const { return (cookie & kCookieOperation) >= kProbeAllocate; }
};

// Probes in every process that maps one file, for as long as these are open. Closing them can block.
using Links = std::vector<UniqueFd>;

// `program` must have been loaded for such links.
bool KernelHasMultiLinks(int program);

// It can block. It is all or nothing.
Result<Links> Attach(const ProbeHandles& handles, int file, std::span<const ProbeSite> sites);

// Whether a mapping of the file gets a breakpoint at this offset.
bool IsProbed(int file, std::uint64_t file_offset);

struct HitCost {
  double entry_seconds = 0;
  double return_seconds = 0;
};

// Times the probes on a function made for the purpose. Those hits are counted as launches.
std::optional<HitCost> MeasureHitCost(const ProbeHandles& handles);

}  // namespace rigwatch::sources::cuda
