#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/unique_fd.h"
#include "model/gpu.h"
#include "sources/gpu/drm/rate.h"
#include "sources/gpu/reader.h"

namespace rigwatch::sources::intel {

// How busy a GPU's engines are, from the perf events of i915 or xe. It needs CAP_PERFMON, and on xe it keeps
// the GPU awake for as long as it exists.
class EnginePmu {
 public:
  struct Engine {
    bool is_media = false;
    UniqueFd active;
    UniqueFd total;  // xe's; i915 counts nanoseconds, to be set against the time that the event was open
    drm::Rate share;
  };

  static Result<EnginePmu> Open(const PciGpu& gpu, const std::string& root);

  // Gives the busiest engine of each kind: a mean would hide a full render engine among idle compute ones.
  void Read(MonotonicTime now, GpuReadings& readings);

 private:
  explicit EnginePmu(std::vector<Engine> engines) : engines_(std::move(engines)) {}

  std::vector<Engine> engines_;
};

}  // namespace rigwatch::sources::intel
