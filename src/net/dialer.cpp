#include "net/dialer.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>

#include "base/format.h"
#include "net/ip_address.h"

namespace rigwatch::net {
namespace {

// With more, each one's share of the time would be too short for a distant server.
constexpr std::size_t kLimitAddresses = 16;

Result<std::vector<SocketAddress>> LookUp(const HostPort& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first);
  if (code == EAI_SYSTEM) return SystemError("cannot resolve the name", errno);
  if (code != 0) return Error{Format("cannot resolve the name: {}", ::gai_strerror(code)), EHOSTUNREACH};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* entry = first; entry != nullptr && found.size() < kLimitAddresses;
       entry = entry->ai_next) {
    found.push_back({.size = entry->ai_addrlen});
    std::memcpy(&found.back().storage, entry->ai_addr, entry->ai_addrlen);
  }
  return found;
}

Error CannotConnect(int system_code) { return SystemError("cannot connect", system_code); }

Result<std::vector<SocketAddress>> UnixAddress(const std::string& path) {
  sockaddr_un named{.sun_family = AF_UNIX};
  if (path.size() >= sizeof named.sun_path) return CannotConnect(ENAMETOOLONG);
  path.copy(named.sun_path, path.size());
  SocketAddress address{.size = sizeof named};
  std::memcpy(&address.storage, &named, sizeof named);
  return std::vector{address};
}

}  // namespace

Dialer::Dialer(EventLoop& loop, BlockingPool& pool, HostPort address, std::string unix_socket, Done done)
    : loop_(loop),
      pool_(pool),
      address_(std::move(address)),
      unix_socket_(std::move(unix_socket)),
      done_(std::move(done)),
      share_timer_(loop, [this] {
        last_error_ = CannotConnect(ETIMEDOUT);
        TryNext();
      }) {}

void Dialer::Dial(MonotonicTime deadline) {
  is_dialing_ = true;
  deadline_ = deadline;
  if (!unix_socket_.empty()) {
    TryAll(UnixAddress(unix_socket_));
    return;
  }
  if (ParseIpAddress(address_.host)) {
    TryAll(LookUp(address_, AI_NUMERICHOST));
    return;
  }
  if (lookup_) return;
  lookup_ = std::make_shared<Dialer*>(this);
  const auto found = std::make_shared<Addresses>();
  pool_.Run([found, address = address_] { *found = LookUp(address, 0); },
            [found, weak = std::weak_ptr(lookup_)] {
              const auto lookup = weak.lock();
              if (!lookup) return;
              Dialer& self = **lookup;
              self.lookup_.reset();
              if (self.is_dialing_) self.TryAll(std::move(*found));
            });
}

void Dialer::Cancel() {
  is_dialing_ = false;
  socket_.reset();
  share_timer_.Cancel();
}

void Dialer::TryAll(Addresses addresses) {
  if (!addresses) {
    Finish(addresses.error());
    return;
  }
  addresses_ = std::move(*addresses);
  tried_ = 0;
  TryNext();
}

void Dialer::TryNext() {
  socket_.reset();
  share_timer_.Cancel();
  while (tried_ < addresses_.size()) {
    const auto sharers = static_cast<Duration::rep>(addresses_.size() - tried_);
    UniqueFd fd(
        ::socket(addresses_[tried_++].storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (const int code = fd ? Connect(fd.get()) : errno; code != 0 && code != EINPROGRESS) {
      // That this machine has no IPv6 says less than what another address answered.
      const bool is_unroutable = code == EAFNOSUPPORT || code == ENETUNREACH || code == EADDRNOTAVAIL;
      if (tried_ == 1 || !is_unroutable) last_error_ = CannotConnect(code);
      continue;
    }
    const int on = 1;
    ::setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    auto watched = WatchedFd::Watch(loop_, std::move(fd));
    if (!watched) {
      last_error_ = watched.error();
      continue;
    }
    socket_ = std::move(*watched);
    if (sharers > 1) share_timer_.FireAfter((deadline_ - Now()) / sharers);
    AwaitConnection();
    return;
  }
  Finish(last_error_);
}

// Returns an errno value, or 0. Called again, it tells how the attempt stands.
int Dialer::Connect(int fd) const {
  const SocketAddress& address = addresses_[tried_ - 1];
  if (::connect(fd, reinterpret_cast<const sockaddr*>(&address.storage), address.size) == 0) return 0;
  if (errno == EISCONN) return 0;
  return errno == EALREADY || errno == EINTR ? EINPROGRESS : errno;
}

void Dialer::AwaitConnection() {
  socket_->WhenWritable([this] {
    const int code = Connect(socket_->get());
    if (code == 0) {
      Finish(std::move(socket_));
    } else if (code == EINPROGRESS) {
      AwaitConnection();
    } else {
      last_error_ = CannotConnect(code);
      TryNext();
    }
  });
}

void Dialer::Finish(Result<std::unique_ptr<WatchedFd>> socket) {
  Cancel();
  done_(std::move(socket));
}

}  // namespace rigwatch::net
