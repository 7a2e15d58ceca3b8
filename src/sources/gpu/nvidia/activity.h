#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "model/gpu.h"
#include "sources/gpu/nvidia/api.h"

namespace rigwatch::sources::nvml {

// SM, pipe, DRAM and PCIe activity through GPM, for a GPU or one of its MIG instances. It needs no DCGM, and
// takes no counters from a profiler. Each figure covers the time since the read before.
class GpmMeter {
 public:
  GpmMeter(const Api& api, Device device, std::optional<U32> gpu_instance)
      : api_(api), device_(device), gpu_instance_(gpu_instance) {}
  ~GpmMeter();
  GpmMeter(const GpmMeter&) = delete;
  GpmMeter& operator=(const GpmMeter&) = delete;

  void Read(Caller& call, GpuReadings& readings);

 private:
  void Measure(Caller& call);
  void Derive(Caller& call, double seconds);

  const Api& api_;
  Device device_;
  std::optional<U32> gpu_instance_;
  std::array<GpmSample, 2> samples_{};  // the older, then the newer
  std::optional<MonotonicTime> sampled_at_;
  GpuReadings latest_;
  double received_bytes_ = 0;
  double transmitted_bytes_ = 0;
};

// PCIe traffic for a GPU with no better source: the rate over 20 ms, taken to last until it is next measured.
// That call blocks for those 20 ms, so it is made on a thread of its own, and a read gets the last result.
class PcieEstimator {
 public:
  PcieEstimator(const Api& api, Device device) : api_(api), device_(device) {}

  void Read(GpuReadings& readings);

 private:
  struct Rates {
    std::mutex mutex;
    bool is_measuring = false;
    bool is_unsupported = false;
    std::optional<MonotonicTime> measured_at;
    std::array<double, 2> bytes_per_second{};  // by PcieDirection
    std::array<double, 2> bytes{};
  };

  const Api& api_;
  Device device_;
  MonotonicTime next_measurement_;
  std::shared_ptr<Rates> rates_ = std::make_shared<Rates>();
};

}  // namespace rigwatch::sources::nvml
