#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "model/gpu.h"
#include "sources/report.h"

namespace rigwatch::sources::amd {

// Estimates PCIe traffic from `pcie_bw`. The driver sleeps for a second in each read of that file while it
// counts packets, so a thread reads it now and then, and Update gives the latest answer without waiting.
class PcieMeter {
 public:
  explicit PcieMeter(std::string path) : path_(std::move(path)) {}

  void Update(MonotonicTime now, GpuReadings& readings, Report& report);

 private:
  struct Sample;
  struct Rates {
    double received_bytes_per_second = 0;
    double sent_bytes_per_second = 0;
  };

  static Result<Rates> Measure(const std::string& path);
  void StartSample();

  std::string path_;
  std::shared_ptr<Sample> pending_;  // shared with the thread, which may outlive the meter
  std::optional<MonotonicTime> started_;
  std::optional<Result<Rates>> latest_;
  std::optional<MonotonicTime> counted_until_;
  double received_bytes_ = 0;
  double sent_bytes_ = 0;
};

}  // namespace rigwatch::sources::amd
