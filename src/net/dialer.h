#pragma once

#include <sys/socket.h>

#include <functional>
#include <memory>
#include <vector>

#include "base/result.h"
#include "net/address.h"
#include "net/blocking_pool.h"
#include "net/watched_fd.h"

namespace rigwatch::net {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;
};

// Makes TCP connections to one host: looks its name up each time, and tries its addresses in turn.
// Given the path of a Unix socket, it connects to that instead.
class Dialer {
 public:
  using Done = std::function<void(Result<std::unique_ptr<WatchedFd>>)>;

  // `done` ends each Dial, perhaps before that returns. It must not destroy the dialer.
  Dialer(EventLoop& loop, BlockingPool& pool, HostPort address, std::string unix_socket, Done done);

  // The addresses share the time until `deadline`, at which it is for the caller to Cancel.
  void Dial(MonotonicTime deadline);
  void Cancel();

  bool is_resolving() const { return lookup_ != nullptr; }

 private:
  using Addresses = Result<std::vector<SocketAddress>>;

  void TryAll(Addresses addresses);
  void TryNext();
  int Connect(int fd) const;
  void AwaitConnection();
  void Finish(Result<std::unique_ptr<WatchedFd>> socket);

  EventLoop& loop_;
  BlockingPool& pool_;
  HostPort address_;
  std::string unix_socket_;
  Done done_;
  bool is_dialing_ = false;
  MonotonicTime deadline_;
  // Set while a lookup is out. That cannot be cancelled, so the next Dial waits for the same one.
  std::shared_ptr<Dialer*> lookup_;
  std::vector<SocketAddress> addresses_;
  std::size_t tried_ = 0;
  Error last_error_;
  std::unique_ptr<WatchedFd> socket_;
  Timer share_timer_;
};

}  // namespace rigwatch::net
