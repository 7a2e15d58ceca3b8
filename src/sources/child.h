#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace rigwatch::sources {

// The child's end of the socket.
inline constexpr int kChildSocketFd = 3;

struct Child {
  pid_t pid = 0;
  UniqueFd socket;
};

// Runs this very program, even if an upgrade has replaced its file, with nothing open but a Unix socket of
// `socket_type`. It fails with ECHILD.
Result<Child> StartChild(std::vector<std::string> arguments, int socket_type);

}  // namespace rigwatch::sources
