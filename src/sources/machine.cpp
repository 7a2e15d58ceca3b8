#include "sources/machine.h"

#include "base/clock.h"
#include "base/files.h"
#include "sources/host/proc_stat.h"

namespace rigwatch::sources {

Machine::Machine(Options options, net::EventLoop& loop, net::BlockingPool& pool)
    : options_(std::move(options)),
      loop_(loop),
      pool_(pool),
      prefix_(options_.root.substr(0, options_.root.find_last_not_of('/') + 1)),
      is_live_(IsProcfs(Path("/proc"))),
      network_directory_(Path("/proc/net/")),
      proc_stat_(std::make_unique<ProcStatReader>(Path("/proc/stat"))) {
  // /proc/net is a link through /proc/self, even in the host's /proc mounted into a container.
  if (is_live_ && !prefix_.empty()) {
    sees_own_network_only_ = !PathExists(Path("/proc/1/net/dev"));
    if (!sees_own_network_only_) network_directory_ = Path("/proc/1/net/");
  }
  Report ignored;
  const std::uint64_t boot_seconds =
      proc_stat_->Read(MonotonicTime::min(), buffer_, ignored).activity.boot_unix_seconds.value_or(0);
  if (boot_seconds < static_cast<std::uint64_t>(UnixNanosecondsNow() / kNanosecondsPerSecond)) {
    boot_unix_ns_ = static_cast<std::int64_t>(boot_seconds) * kNanosecondsPerSecond;
  }
}

Machine::~Machine() = default;

}  // namespace rigwatch::sources
