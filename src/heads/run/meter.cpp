#include "heads/run/meter.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "heads/run/tally.h"
#include "net/watched_fd.h"
#include "sources/workload/process_table.h"

namespace rigwatch::heads {
namespace {

// Starting the driver on many GPUs with no persistence takes many seconds.
constexpr Duration kLongestStart = std::chrono::seconds(20);

Tree FindTree(sources::ProcessTable& table, std::uint32_t head, std::uint32_t witness) {
  Tree tree;
  table.BeginRound();
  if (!table.has_own_pids() || !table.Sweep()) return tree;
  // A sleeping process is not read again, so its parent may have ended since. It is then the head's.
  std::multimap<std::uint32_t, std::uint32_t> children;
  for (const auto& [pid, entry] : table.entries()) {
    if (table.Find(pid) == nullptr) continue;
    if (entry.parent_pid != 0 && table.Find(entry.parent_pid) == nullptr && !table.Look(pid)) continue;
    children.emplace(entry.parent_pid, pid);
  }
  std::vector<std::uint32_t> parents = {head};
  while (!parents.empty()) {
    const auto [begin, end] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = begin; child != end; ++child) {
      const sources::ProcessTable::Entry& entry = *table.Find(child->second);
      const bool is_ours = entry.pid == witness || entry.pid == static_cast<std::uint32_t>(::getpid());
      if (is_ours || !tree.members.emplace(entry.pid, entry.start_ticks).second) continue;
      tree.resident_bytes += entry.resident_pages * ::sysconf(_SC_PAGESIZE);
      parents.push_back(entry.pid);
    }
  }
  return tree;
}

class Meter {
 public:
  Meter(const SamplerOptions& options, pid_t witness)
      : witness_(witness),
        sampler_(loop_, options),
        tally_(sources::ProcessTable(options.sources.root + "/proc").has_own_pids()) {}

  std::optional<Usage> Run(UniqueFd socket) {
    ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    auto watched = net::WatchedFd::Watch(loop_, std::move(socket));
    if (!watched) return std::nullopt;
    socket_ = std::move(*watched);
    AwaitEnding();
    Sample();
    loop_.Run();
    return ending_ ? std::optional(tally_.Finish(*ending_)) : std::nullopt;
  }

 private:
  void AwaitEnding() {
    socket_->WhenReadable([this] {
      Ending ending;
      const ssize_t size = ::recv(socket_->get(), &ending, sizeof ending, MSG_DONTWAIT);
      if (size == sizeof ending) {
        ending_ = ending;
        Sample();
      } else if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        AwaitEnding();
      } else {
        loop_.Stop();
      }
    });
  }

  void Sample() {
    if (std::exchange(is_sampling_, true)) return;
    timer_.Cancel();
    sampler_.Sample(viewer_, [this, is_last = ending_.has_value()](const Snapshot& snapshot) {
      is_sampling_ = false;
      OnSample(snapshot);
      if (is_last) {
        loop_.Stop();
      } else if (ending_) {
        timer_.FireAfter({});
      }
    });
  }

  void OnSample(const Snapshot& snapshot) {
    using std::chrono::milliseconds;
    const Duration age = Now() - started_at_;
    // Short commands are looked at closely, and long ones cheaply.
    timer_.FireAfter(std::clamp<Duration>(age / 20, milliseconds(110), milliseconds(500)));
    if (!is_ready_ && age < kLongestStart &&
        std::ranges::any_of(snapshot.statuses, &SourceStatus::is_warming_up))
      return;
    tally_.Add(snapshot, FindTree(own_processes_, head_, witness_));
    if (!std::exchange(is_ready_, true)) ::send(socket_->get(), "", 1, MSG_NOSIGNAL);
  }

  std::uint32_t witness_;
  std::uint32_t head_ = ::getppid();
  MonotonicTime started_at_ = Now();
  net::EventLoop loop_;
  Viewer viewer_{{SourceId::kGpu, SourceId::kEnergy, SourceId::kProcess}, false};
  Sampler sampler_;
  net::Timer timer_{loop_, [this] { Sample(); }};
  std::unique_ptr<net::WatchedFd> socket_;
  sources::ProcessTable own_processes_{"/proc"};
  RunTally tally_;
  std::optional<Ending> ending_;
  bool is_ready_ = false;
  bool is_sampling_ = false;
};

}  // namespace

std::optional<Usage> MeterRun(UniqueFd socket, SamplerOptions options, pid_t witness) {
  // The report has no use for pods' names, and each of the command's processes needs a place of its own.
  options.sources.kubernetes = {};
  options.sources.process.limit_owners = 16'384;
  options.sources.process.expiry = std::chrono::seconds(5);
  return Meter(options, witness).Run(std::move(socket));
}

}  // namespace rigwatch::heads
