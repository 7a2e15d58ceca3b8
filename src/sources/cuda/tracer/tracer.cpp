#include "sources/cuda/tracer/tracer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include <csignal>

#include "net/watched_fd.h"
#include "sources/child.h"
#include "sources/cuda/requirements.h"
#include "sources/cuda/tracer/activity_log.h"
#include "sources/cuda/tracer/scout.h"

namespace rigwatch::sources::cuda {
namespace {

[[noreturn]] void Fail(const Error& error) {
  std::ignore = Send(kChildSocketFd, Answer{.failure = error});
  ::_exit(1);
}

// That of the procfs in which processes are looked up.
std::uint64_t PidNamespaceInode(const std::string& root) {
  struct stat status{};
  if (::stat((root + "/proc/1/ns/pid").c_str(), &status) != 0) ::stat("/proc/self/ns/pid", &status);
  return status.st_ino;
}

bool MayProbeReturns() {
  utsname kernel{};
  ::uname(&kernel);
  return std::string_view(kernel.machine) != "x86_64" || !ReturnProbesCanKill(kernel.release);
}

UniqueFd LeaseBreaks() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGIO);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return UniqueFd(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

class Tracer {
 public:
  Tracer(TracerSettings settings, Program& program, const ProbeHandles& handles, UniqueFd lease_breaks)
      : settings_(std::move(settings)),
        program_(program),
        has_returns_(handles.on_return >= 0),
        hit_cost_(MeasureHitCost(handles)),
        files_(errands_, handles),
        scout_(settings_.root, errands_, files_),
        log_(settings_, program, errands_, [this](std::uint32_t pid) { scout_.LookNow(pid); }) {
    program.Clear();  // of what the measuring left
    Listen(UniqueFd(::fcntl(kChildSocketFd, F_DUPFD_CLOEXEC, 0)),
           [this](int /*socket*/) { AnswerIfAsked(); });
    Listen(program.WakeUps(), [this](int /*wake_ups*/) { log_.Drain(); });
    Listen(std::move(lease_breaks), [this](int signals) {
      signalfd_siginfo taken{};
      std::ignore = ::read(signals, &taken, sizeof taken);
      files_.YieldToWriters();
    });
    Sweep();
  }

  void Run() { loop_.Run(); }

 private:
  void Listen(UniqueFd fd, const std::function<void(int)>& on_readable) {
    auto watched = net::WatchedFd::Watch(loop_, std::move(fd));
    if (!watched) Fail(watched.error());
    Await(*watched_.emplace_back(std::move(*watched)), on_readable);
  }

  static void Await(net::WatchedFd& fd, const std::function<void(int)>& on_readable) {
    fd.WhenReadable([&fd, on_readable] {
      on_readable(fd.get());
      Await(fd, on_readable);
    });
  }

  void Sweep() {
    log_.Tidy();
    scout_.Sweep(log_.LivePids());
    sweep_timer_.FireAfter(Scout::kSweepInterval);
  }

  void AnswerIfAsked() {
    if (pollfd socket{.fd = kChildSocketFd, .events = POLLIN}; ::poll(&socket, 1, 0) != 1) return;
    const auto question = Receive<Question>(kChildSocketFd);
    if (!question || !Send(kChildSocketFd, AnswerTo(*question))) ::_exit(0);
  }

  Answer AnswerTo(const Question& question) {
    Answer answer{.activity = {.since_unix_ns = since_unix_ns_}};
    CudaActivity& activity = answer.activity;
    files_.Describe(activity, answer.problems);
    log_.Collect(question.gpus, has_returns_, activity);
    // With no probe in place, nothing says that a GPU is idle.
    for (CudaGpuActivity& gpu : activity.gpus) {
      if (activity.files.empty()) gpu.active_ns.reset();
    }
    scout_.AddProblems(answer.problems);
    errands_.AddProblems(answer.problems);
    if (!has_returns_) {
      answer.problems.push_back(
          {SourceState::kFailed,
           "syncs, allocations and device choices are not traced, since this kernel's return probes kill "
           "processes in containers; upgrade to Linux 6.12.14, 6.13.3 or later"});
    }

    const auto counts = program_.Counters();
    activity.entry_hits = counts[kCountEntries];
    activity.return_hits = counts[kCountReturns];
    if (hit_cost_) {
      activity.probe_seconds = (static_cast<double>(activity.entry_hits) * hit_cost_->entry_seconds) +
                               (static_cast<double>(activity.return_hits) * hit_cost_->return_seconds);
    }
    AssignNamed(activity.lost,
                std::to_array<std::string_view>({"table_full", "unreadable", "queue_full", "stream_limit"}),
                std::array{counts[kCountTableFull], counts[kCountUnreadable], counts[kCountQueueFull],
                           log_.launches_outside_model()});
    return answer;
  }

  TracerSettings settings_;
  Program& program_;
  bool has_returns_;
  std::optional<HitCost> hit_cost_;
  std::int64_t since_unix_ns_ = UnixNanosecondsNow();
  net::EventLoop loop_;
  Errands errands_{loop_};
  ProbedFiles files_;
  Scout scout_;
  ActivityLog log_;
  std::vector<std::unique_ptr<net::WatchedFd>> watched_;
  net::Timer sweep_timer_{loop_, [this] { Sweep(); }};
};

}  // namespace

// It ends by _exit alone, since errands may hang. The kernel takes the probes away with the descriptors.
void RunTracer() {
  ::prctl(PR_SET_NAME, "rigwatch-cuda");
  // Perf events take a descriptor for each probe.
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  auto settings = Receive<TracerSettings>(kChildSocketFd);
  if (!settings) ::_exit(1);
  const auto program = Program::Load(PidNamespaceInode(settings->root), settings->uses_perf_events);
  if (!program) Fail(program.error());
  ProbeHandles handles = (*program)->handles();
  if (!MayProbeReturns()) handles.on_return = -1;
  Tracer tracer(std::move(*settings), **program, handles, LeaseBreaks());
  tracer.Run();
  ::_exit(0);
}

}  // namespace rigwatch::sources::cuda
