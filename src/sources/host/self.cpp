#include "sources/host/self.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "sources/host/kernel_text.h"
#include "sources/host/proc_stat.h"
#include "sources/host/process_stat.h"

namespace rigwatch::sources {
namespace {

std::uint64_t Microseconds(const timeval& time) { return (time.tv_sec * 1'000'000) + time.tv_usec; }

Count UsableCpus() {
  std::array<cpu_set_t, kLimitCores / CPU_SETSIZE> mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) return std::nullopt;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

Count OpenDescriptors(Report& report) {
  const char* const directory = "/proc/self/fd";
  // Since Linux 6.2 the directory's size is the count.
  if (struct stat status{}; ::stat(directory, &status) == 0 && status.st_size > 0) return status.st_size;
  const auto names = ListDirectory(directory);
  if (names) return names->size() - 1;  // one was the listing's own
  report.Problem(names.error());
  return std::nullopt;
}

// It describes the agent, so it reads the real /proc whatever the root.
class SelfSource final : public Source {
 public:
  explicit SelfSource(Machine& machine) : buffer_(machine.buffer()) {}

  void Read(Snapshot& snapshot, Report& report) override {
    AgentProcess& process = snapshot.process;
    process = {.open_descriptors = OpenDescriptors(report), .usable_cpus = UsableCpus()};
    if (rusage usage{}; ::getrusage(RUSAGE_SELF, &usage) == 0) {
      process.user_us = Microseconds(usage.ru_utime);
      process.system_us = Microseconds(usage.ru_stime);
      report.GaveReadings();
    }
    if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) process.descriptor_limit = limit.rlim_cur;
    // A replacement allocator leaves these at 0.
    if (const struct mallinfo2 heap = ::mallinfo2(); heap.uordblks > 0)
      process.heap_bytes = heap.uordblks + heap.hblkhd;

    const auto text = stat_.Read(buffer_);
    if (const auto stat = text ? ParseProcessStat(*text) : std::nullopt) {
      process.threads = stat->threads;
      process.virtual_bytes = stat->virtual_bytes;
    } else {
      report.Problem(text ? Error{stat_.path() + ": is malformed"} : text.error());
    }
    // The resident size in `stat` lags by what each CPU has yet to hand in.
    ParseKernelFile(statm_, Need::kRequired, buffer_, report, [&](KernelText& sizes) {
      sizes.NextLine();
      sizes.Word();
      if (const Count pages = sizes.Number()) process.resident_bytes = *pages * page_bytes_;
    });
  }

 private:
  ByteBuffer& buffer_;
  KernelFile stat_{"/proc/self/stat"};
  KernelFile statm_{"/proc/self/statm"};
  std::uint64_t page_bytes_ = ::sysconf(_SC_PAGESIZE);
};

}  // namespace

std::unique_ptr<Source> MakeSelfSource(Machine& machine) { return std::make_unique<SelfSource>(machine); }

}  // namespace rigwatch::sources
