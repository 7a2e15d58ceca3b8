#include "sources/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace rigwatch::sources {
namespace {

class SpawnPlan {
 public:
  explicit SpawnPlan(int socket) {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawn_file_actions_adddup2(&actions_, socket, kChildSocketFd);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd)
      ::posix_spawn_file_actions_addopen(&actions_, fd, "/dev/null", O_RDWR, 0);
    ::posix_spawn_file_actions_addclosefrom_np(&actions_, kChildSocketFd + 1);
    // In a group of its own, so that Ctrl-C reaches the agent alone.
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_init(&attributes_);
    ::posix_spawnattr_setsigmask(&attributes_, &none);
    ::posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  }
  ~SpawnPlan() {
    ::posix_spawn_file_actions_destroy(&actions_);
    ::posix_spawnattr_destroy(&attributes_);
  }
  SpawnPlan(const SpawnPlan&) = delete;
  SpawnPlan& operator=(const SpawnPlan&) = delete;

  Result<pid_t> Run(std::vector<std::string> words) const {
    words.insert(words.begin(), "rigwatch");
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    pid_t pid = 0;
    const int code =
        ::posix_spawn(&pid, "/proc/self/exe", &actions_, &attributes_, arguments.data(), environ);
    if (code != 0) return Error{SystemError("cannot start a process", code).message, ECHILD};
    return pid;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

Result<Child> StartChild(std::vector<std::string> arguments, int socket_type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return Error{SystemError("socketpair", errno).message, ECHILD};
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  const auto pid = SpawnPlan(theirs.get()).Run(std::move(arguments));
  if (!pid) return pid.error();
  return Child{*pid, std::move(ours)};
}

}  // namespace rigwatch::sources
