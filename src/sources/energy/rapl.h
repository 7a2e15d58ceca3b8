#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/kernel_file.h"
#include "model/energy.h"
#include "sources/report.h"

namespace rigwatch::sources {

// The RAPL counters under /sys/class/powercap, of Intel and AMD alike. Reading one cannot block.
class Rapl {
 public:
  // A zone of one package, with its dies summed.
  struct Reading {
    Zone zone = Zone::kPackage;
    std::uint32_t package = 0;
    std::string path;
    Count total_uj;  // since the first read; empty if any of its counters could not be read this time
  };

  explicit Rapl(std::string directory) : directory_(std::move(directory)) {}

  // Looks for the zones, until it has found some.
  void Discover(Report& report);
  bool has_zones() const { return !counters_.empty(); }

  const std::vector<Reading>& Read(ByteBuffer& buffer, Report& report);

  // How long the next Read may be put off, lest a counter wrap twice; empty if none could be read.
  std::optional<Duration> LongestPause() const;

 private:
  struct Counter {
    std::size_t reading = 0;
    KernelFile file;
    std::uint64_t range_uj = 0;  // 0 if unknown
    Count last_uj;
    MonotonicTime read_at;
    std::uint64_t total_uj = 0;
  };

  void AddZone(const std::string& name, Report& report);
  static Result<> Advance(Counter& counter, ByteBuffer& buffer);

  std::string directory_;
  std::vector<Counter> counters_;
  std::vector<Reading> readings_;
  std::vector<std::string> known_zones_;
  Duration time_suspended_{};
};

}  // namespace rigwatch::sources
