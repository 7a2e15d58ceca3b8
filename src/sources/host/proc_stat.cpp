#include "sources/host/proc_stat.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sources/refill.h"

namespace rigwatch::sources {
namespace {

// user, nice, system and idle are in every kernel.
constexpr std::size_t kFewestCpuColumns = 4;

constexpr auto kActivityLines = std::to_array<std::pair<std::string_view, Count KernelActivity::*>>({
    {"intr", &KernelActivity::interrupts},
    {"ctxt", &KernelActivity::context_switches},
    {"btime", &KernelActivity::boot_unix_seconds},
    {"processes", &KernelActivity::forks},
    {"procs_running", &KernelActivity::runnable_tasks},
    {"procs_blocked", &KernelActivity::blocked_tasks},
});

void ParseCpuTimes(KernelText& text, CpuTimes& times) {
  const std::size_t columns = text.Columns<CpuTimes>(times, kCpuModes);
  if (columns < kFewestCpuColumns) text.RejectLine("has too few columns");
  // Kernels that have guest but not guest_nice book every guest as user, so none is inside nice.
  if (columns == kCpuModes.size() - 1) times.guest_nice_centiseconds = 0;
}

void SortAndDropRepeats(KernelText& text, std::vector<CpuCore>& cores) {
  if (std::ranges::adjacent_find(cores, std::greater_equal<>(), &CpuCore::number) == cores.end()) return;
  std::ranges::stable_sort(cores, {}, &CpuCore::number);
  const auto repeats = std::ranges::unique(cores, {}, &CpuCore::number);
  if (!repeats.empty()) text.RejectFile("lists a CPU twice");
  cores.erase(repeats.begin(), repeats.end());
}

}  // namespace

void ParseProcStat(KernelText& text, ProcStat& stat) {
  stat.activity = {};
  stat.dropped_cores = 0;
  bool saw_end_of_cores = false;
  bool lost_a_core = false;
  {
    Refill cores(stat.cores);
    while (text.NextLine()) {
      const std::string_view name = text.Word();
      if (!name.starts_with("cpu")) {
        const auto* const known =
            std::ranges::find(kActivityLines, name, [](const auto& line) { return line.first; });
        if (known == kActivityLines.end()) continue;
        saw_end_of_cores = true;
        stat.activity.*known->second = text.Number();
      } else if (const auto number = NumberAfter("cpu", name); !number) {
        if (name == "cpu") continue;
        text.RejectLine("names no CPU");
        lost_a_core = true;
      } else if (cores.size() == kLimitCores) {
        ++stat.dropped_cores;
      } else {
        CpuCore& core = cores.Next();
        core.number = *number;
        ParseCpuTimes(text, core.times);
      }
    }
  }
  SortAndDropRepeats(text, stat.cores);
  if (stat.cores.empty()) text.RejectFile("lists no CPU");
  if (!saw_end_of_cores) text.RejectFile("has nothing after the CPUs, so it may be cut off");
  stat.lists_all_cores = !stat.cores.empty() && saw_end_of_cores && !lost_a_core && stat.dropped_cores == 0;
}

const ProcStat& ProcStatReader::Read(MonotonicTime sample, ByteBuffer& buffer, Report& report) {
  if (read_for_ != sample) {
    read_for_ = sample;
    report_ = {};
    ParseKernelFile(file_, Need::kRequired, buffer, report_,
                    [&](KernelText& text) { ParseProcStat(text, stat_); });
  }
  report.Merge(report_);
  return stat_;
}

}  // namespace rigwatch::sources
