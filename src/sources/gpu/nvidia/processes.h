#pragma once

#include <vector>

#include "model/gpu.h"
#include "sources/gpu/nvidia/api.h"

namespace rigwatch::sources::nvml {

// Who is on one GPU, and how much each uses it.
class ProcessReader {
 public:
  explicit ProcessReader(const Api& api) : api_(api) {}

  // Adds the processes of a GPU, or of the MIG device at that place in `gpu.partitions`.
  // Returns how many there are; nothing if NVML will not say.
  Real List(Caller& call, Device device, Count partition, GpuReport& gpu, Report& report);

  // Gives the listed processes their utilization since the last call.
  void Measure(Caller& call, Device device, GpuReport& gpu);

 private:
  struct Use {
    U32 pid = 0;
    double samples = 0;
    double sm_percent = 0;
    double encoder_percent = 0;
    double decoder_percent = 0;
  };

  Code Fetch(Caller& call, const Function<Code(Device, U32*, ProcessInfo*)>& list, Device device);
  bool TakeSamples(Caller& call, Device device, std::size_t listed);

  const Api& api_;
  std::vector<ProcessInfo> entries_;
  std::vector<ProcessSample> samples_;
  std::vector<Use> uses_;
  U64 newest_sample_us_ = 0;
  MonotonicTime sampled_at_;
};

}  // namespace rigwatch::sources::nvml
