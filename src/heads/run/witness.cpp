#include "heads/run/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/files.h"

namespace rigwatch::heads {
namespace {

constexpr Duration kSameMoment = std::chrono::milliseconds(200);

struct Heard {
  int number = 0;
  MonotonicTime at;
};

[[noreturn]] void Listen(const sigset_t& signals, int reports) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Whoever signals "rigwatch" by its name or its arguments must not reach this process too.
  ::prctl(PR_SET_NAME, "signal-witness");
  if (const auto arguments = ReadFile("/proc/self/cmdline", 1 << 24))
    std::memset(program_invocation_name, 0, arguments->size());
  while (true) {
    const Heard heard{::sigwaitinfo(&signals, nullptr), Now()};
    if (::write(reports, &heard, sizeof heard) < 0 && errno != EAGAIN) ::_exit(0);
  }
}

}  // namespace

Witness::Witness() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  reports_.Reset(ends[0]);
  const UniqueFd childs_end(ends[1]);
  sigset_t signals;
  sigset_t mask;
  ::sigfillset(&signals);
  ::sigprocmask(SIG_BLOCK, &signals, &mask);
  pid_ = ::fork();
  if (pid_ == 0) Listen(signals, childs_end.get());
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
}

Witness::~Witness() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Witness::HasHeard(int number) {
  const MonotonicTime taken_at = Now();
  while (pid_ > 0) {
    for (Heard heard; ::read(reports_.get(), &heard, sizeof heard) == sizeof heard;)
      heard_at_[heard.number] = heard.at;
    if (heard_at_[number] > taken_at - kSameMoment) return true;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(taken_at + kSameMoment - Now());
    pollfd readable{.fd = reports_.get(), .events = POLLIN};
    if (left.count() <= 0 || ::poll(&readable, 1, static_cast<int>(left.count())) == 0 ||
        (readable.revents & POLLHUP) != 0)
      break;
  }
  return false;
}

}  // namespace rigwatch::heads
