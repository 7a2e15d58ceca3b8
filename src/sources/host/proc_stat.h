#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "model/cpu.h"
#include "model/kernel.h"
#include "sources/host/kernel_text.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitCores = 8192;

struct ProcStat {
  std::vector<CpuCore> cores;  // by rising number; only the number and the times are set
  bool lists_all_cores = false;
  std::uint64_t dropped_cores = 0;
  KernelActivity activity;
};

void ParseProcStat(KernelText& text, ProcStat& stat);

// Two sources use /proc/stat, which is costly on a large machine. This reads it once for each sample.
class ProcStatReader {
 public:
  explicit ProcStatReader(std::string path) : file_(std::move(path)) {}

  const ProcStat& Read(MonotonicTime sample, ByteBuffer& buffer, Report& report);

 private:
  KernelFile file_;
  std::optional<MonotonicTime> read_for_;
  ProcStat stat_;
  Report report_;
};

}  // namespace rigwatch::sources
