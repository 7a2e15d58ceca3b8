// This process only keeps the command: it passes signals on and reaps. A child of its own does the measuring,
// so that nothing which goes wrong with a driver can touch the command or its exit code.
#include "heads/run/run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "base/files.h"
#include "base/format.h"
#include "base/utf8.h"
#include "heads/run/meter.h"
#include "heads/run/witness.h"
#include "sources/workload/command_line.h"

namespace rigwatch::heads {
namespace {

// As shells have them.
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitBySignal = 128;
// The meter's, when it has measured and has said what else went wrong.
constexpr int kExitCannotWrite = 2;

void Say(std::string_view text) { std::ignore = WriteAll(STDERR_FILENO, "standard error", text); }
void Complain(const Error& error) { Say(Format("rigwatch: {}\n", ToPrintable(error.message))); }

// Returns false if the file could not be written.
bool Report(const Usage& usage, const UniqueFd& json_file, const RunOptions& options) {
  Say(UsageText(usage));
  const auto written = json_file
                           ? WriteAll(json_file.get(), options.json_path, UsageJson(usage, options.command))
                           : Result<>();
  if (!written) Complain(written.error());
  return static_cast<bool>(written);
}

[[noreturn]] void BecomeMeter(UniqueFd socket, const UniqueFd& json_file, const RunOptions& options,
                              const SamplerOptions& sampler, pid_t witness) {
  // What a terminal or a scheduler sends to the whole job is for the command, and the report must follow.
  ::setsid();
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2})
    std::ignore = std::signal(number, SIG_IGN);
  ::prctl(PR_SET_NAME, "rigwatch-meter");
  const auto usage = MeterRun(std::move(socket), sampler, witness);
  if (!usage) ::_exit(1);
  ::_exit(Report(*usage, json_file, options) ? 0 : kExitCannotWrite);
}

[[noreturn]] void BecomeCommand(std::vector<std::string> command, const sigset_t& mask) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  ::execvp(arguments.front(), arguments.data());
  const int code = errno;
  Complain(SystemError(command.front(), code));
  ::_exit(code == ENOENT ? kExitNotFound : kExitCannotRun);
}

// The two that a terminal sends to a background job stop this process with the command.
sigset_t SignalsToTake() {
  sigset_t signals;
  ::sigfillset(&signals);
  for (const int number : {SIGTTIN, SIGTTOU}) ::sigdelset(&signals, number);
  return signals;
}

void StopAsIfUnblocked() {
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGTSTP);
  std::ignore = std::raise(SIGTSTP);
  ::sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  ::sigprocmask(SIG_BLOCK, &stop, nullptr);
}

double SecondsOf(const timeval& time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
}

class Keeper {
 public:
  Keeper(pid_t command, pid_t meter, Witness& witness)
      : command_(command), meter_(meter), witness_(witness) {}

  Ending AwaitCommand(MonotonicTime started_at) {
    const sigset_t signals = SignalsToTake();
    while (!Reap()) {
      siginfo_t info{};
      const int number = ::sigwaitinfo(&signals, &info);
      if (number < 0 || number == SIGCHLD) continue;
      was_interrupted_ |= number == SIGINT && info.si_code == SI_KERNEL;
      // A terminal's keys reach the command by themselves, and a shell must not wait to see its job stop.
      const bool is_a_key =
          info.si_code == SI_KERNEL && number != SIGHUP && number != SIGCONT && number != SIGALRM;
      const bool is_in_our_group = ::getpgid(command_) == ::getpgrp();
      if (!is_in_our_group || !(is_a_key || witness_.HasHeard(number))) ::kill(command_, number);
      if (number == SIGTSTP) StopAsIfUnblocked();
    }
    ending_.wall_seconds = Seconds(Now() - started_at);
    return ending_;
  }

  // Returns its wait status.
  int AwaitMeter(int socket, const sigset_t& mask) const {
    constexpr int kPatienceMs = 30'000;
    if (meter_status_) return *meter_status_;
    // It closes its socket when it has measured, and may then wait for whoever reads its report.
    pollfd closed{.fd = socket};
    if (::poll(&closed, 1, kPatienceMs) == 0) ::kill(meter_, SIGKILL);
    // The signals so far were for the command. From now on they are for this process.
    const sigset_t signals = SignalsToTake();
    const timespec at_once{};
    while (::sigtimedwait(&signals, nullptr, &at_once) > 0) continue;
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    int status = 0;
    ::waitpid(meter_, &status, 0);
    return status;
  }

  bool was_interrupted() const { return was_interrupted_; }

 private:
  // Returns true once the command has ended. Its orphans come here too, so their time is counted.
  bool Reap() {
    bool has_ended = false;
    int status = 0;
    rusage used{};
    for (pid_t pid = 0; (pid = ::wait4(-1, &status, WNOHANG, &used)) > 0;) {
      if (pid == meter_) {
        meter_status_ = status;
        continue;
      }
      if (pid == witness_.pid()) {
        witness_.NoteReaped();
        continue;
      }
      ending_.user_seconds += SecondsOf(used.ru_utime);
      ending_.system_seconds += SecondsOf(used.ru_stime);
      ending_.largest_resident_bytes =
          std::max<std::uint64_t>(ending_.largest_resident_bytes, used.ru_maxrss * 1024);
      if (pid != command_) continue;
      has_ended = true;
      ending_.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      ending_.exit_code = WIFSIGNALED(status) ? kExitBySignal + ending_.signal : WEXITSTATUS(status);
    }
    return has_ended;
  }

  pid_t command_;
  pid_t meter_;
  Witness& witness_;
  Ending ending_;
  std::optional<int> meter_status_;
  bool was_interrupted_ = false;
};

}  // namespace

Result<int> RunAndReport(const RunOptions& options, const SamplerOptions& sampler) {
  // A wrong path should show now, and not after a day of training.
  UniqueFd json_file;
  if (!options.json_path.empty()) {
    json_file.Reset(
        ::open(options.json_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666));
    if (!json_file) return SystemError(options.json_path, errno);
  }
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // were it ignored, there would be no exit status to wait for
  RunOptions shown = options;
  if (sampler.sources.process.masks_secrets) shown.command = sources::MaskArguments(options.command);
  Witness witness;
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("socketpair", errno);
  UniqueFd socket(ends[0]);
  UniqueFd meters_socket(ends[1]);

  const pid_t meter = ::fork();
  if (meter < 0) return SystemError("fork", errno);
  if (meter == 0) {
    socket.Reset();
    BecomeMeter(std::move(meters_socket), json_file, shown, sampler, witness.pid());
  }
  meters_socket.Reset();
  char ready = 0;
  std::ignore = ::recv(socket.get(), &ready, 1, 0);

  const sigset_t signals = SignalsToTake();
  sigset_t mask;
  ::sigprocmask(SIG_BLOCK, &signals, &mask);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const MonotonicTime started_at = Now();
  const pid_t command = ::fork();
  if (command < 0) return SystemError("fork", errno);
  if (command == 0) BecomeCommand(options.command, mask);

  Keeper keeper(command, meter, witness);
  const Ending ending = keeper.AwaitCommand(started_at);
  ::send(socket.get(), &ending, sizeof ending, MSG_NOSIGNAL);
  const int meter_status = keeper.AwaitMeter(socket.get(), mask);
  bool has_reported = meter_status == 0;
  if (!has_reported && !(WIFEXITED(meter_status) && WEXITSTATUS(meter_status) == kExitCannotWrite)) {
    const Usage usage{
        .ending = ending,
        .peak_memory_bytes = ending.largest_resident_bytes,
        .gaps = {{"energy, GPUs and the memory of processes together", "the measuring process ended early"}}};
    has_reported = Report(usage, json_file, shown);
  }
  if (ending.signal == SIGINT && keeper.was_interrupted()) {
    // A shell's loop stops at Ctrl-C only if its child dies of it.
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    std::ignore = std::raise(SIGINT);
  }
  return ending.exit_code == 0 && !has_reported ? 1 : ending.exit_code;
}

}  // namespace rigwatch::heads
