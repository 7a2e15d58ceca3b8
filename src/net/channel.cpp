#include "net/channel.h"

#include <sys/socket.h>

#include <array>

#include "base/format.h"
#include "net/request_parts.h"

namespace rigwatch::net {
namespace {

// One read a turn, so a server that never stops talking only gets its share of the loop.
constexpr std::size_t kReadBytes = 16 << 10;

Error ClosedByServer() { return {"the server closed the connection", Channel::kClosedByServer}; }

}  // namespace

Channel::Channel(EventLoop& loop, BlockingPool& pool, const ClientOptions& options, bool needs_http2,
                 ChannelOwner& owner)
    : options_(options),
      needs_http2_(needs_http2),
      owner_(owner),
      dialer_(loop, pool, options.proxy ? options.proxy->address : options.url.address, options.unix_socket,
              [this](auto socket) { OnDialed(std::move(socket)); }) {}

void Channel::Open(MonotonicTime deadline) {
  Close();
  phase_ = Phase::kDialing;
  dialer_.Dial(deadline);
}

void Channel::Close() {
  phase_ = Phase::kClosed;
  dialer_.Cancel();
  socket_.reset();
  tls_.reset();
  send_error_.reset();
  tunnel_request_.clear();
}

std::string_view Channel::activity() const {
  switch (phase_) {
    case Phase::kDialing:
      return dialer_.is_resolving() ? "resolving the name" : "connecting";
    case Phase::kTunneling:
      return "waiting for the proxy's tunnel";
    case Phase::kHandshaking:
      return "in the TLS handshake";
    default:
      return "waiting for the reply";
  }
}

void Channel::OnDialed(Result<std::unique_ptr<WatchedFd>> socket) {
  if (!socket) {
    End(socket.error());
    return;
  }
  socket_ = std::move(*socket);
  AwaitInput();
  if (!options_.proxy || (!options_.url.is_tls && !needs_http2_)) {
    OnReachedServer({});
    return;
  }
  phase_ = Phase::kTunneling;
  tunnel_parser_.StartForTunnel();
  tunnel_request_ = Format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", TunnelAuthority(options_.url),
                           ProxyAuthorizationLine(*options_.proxy));
  Flush();
}

// An HTTP/2 server speaks first, so its bytes may come in one read with the proxy's.
void Channel::OnReachedServer(std::string_view early_input) {
  if (options_.url.is_tls) {
    if (!options_.tls) {
      End({"TLS is not set up", EINVAL});
      return;
    }
    auto session = TlsSession::Start(*options_.tls, options_.url.address.host, needs_http2_);
    if (!session) {
      End(session.error());
      return;
    }
    tls_ = std::move(*session);
    phase_ = Phase::kHandshaking;
    Flush();
  } else {
    phase_ = Phase::kOpen;
    owner_.OnOpen();
  }
  if (socket_ && !early_input.empty()) ReadFromServer(early_input);
}

void Channel::AwaitInput() {
  socket_->WhenReadable([this] {
    Read();
    if (socket_) AwaitInput();
  });
}

void Channel::Read() {
  char* const room = input_.Reserve(kReadBytes);
  const ssize_t count = ::recv(socket_->get(), room, kReadBytes, 0);
  if (count == 0) {
    End(send_error_.value_or(ClosedByServer()));
  } else if (count < 0) {
    if (errno != EAGAIN && errno != EINTR) End(SystemError("the connection was lost", errno));
  } else if (phase_ == Phase::kTunneling) {
    ReadTunnelReply({room, static_cast<std::size_t>(count)});
  } else {
    ReadFromServer({room, static_cast<std::size_t>(count)});
  }
}

void Channel::ReadTunnelReply(std::string_view bytes) {
  const ParseProgress progress = tunnel_parser_.Feed(bytes);
  if (progress == ParseProgress::kNeedsMore) return;
  if (progress != ParseProgress::kDone) {
    End({"the proxy's reply is not well-formed HTTP/1", EPROTO});
  } else if (const int status = tunnel_reply_.status; status / 100 != 2) {
    End({Format("the proxy refused the tunnel with status {}{}", status,
                status == 407 ? " (it wants other credentials)" : ""),
         ECONNREFUSED});
  } else {
    OnReachedServer(tunnel_parser_.excess());
  }
}

// After each call of the owner, a socket means that this is still the same connection: dialing takes a turn.
void Channel::ReadFromServer(std::string_view bytes) {
  if (!tls_) {
    owner_.OnInput(bytes);
    return;
  }
  plaintext_.Clear();
  const Result<bool> goes_on = tls_->Decrypt(bytes, plaintext_);
  if (phase_ == Phase::kHandshaking && tls_->is_established()) {
    phase_ = Phase::kOpen;
    owner_.OnOpen();
  }
  if (socket_) Flush();
  if (socket_ && plaintext_.size() > 0) owner_.OnInput(plaintext_.view());
  if (socket_ && !(goes_on && *goes_on)) End(goes_on ? ClosedByServer() : goes_on.error());
}

std::size_t Channel::Send(std::string_view first, std::string_view second) {
  if (!tls_) return SendNow(first, second);
  if (!Flush()) return 0;
  std::size_t taken = 0;
  for (const std::string_view whole : {first, second}) {
    const std::string_view part = whole.substr(0, kTurnBytes - taken);
    if (const auto encrypted = tls_->Encrypt(part); !encrypted) {
      StopSending(encrypted.error());
      return taken;
    }
    taken += part.size();
  }
  if (Flush() && taken < first.size() + second.size()) AwaitRoom();
  return taken;
}

void Channel::AwaitRoom() {
  if (send_error_) return;
  socket_->WhenWritable([this] {
    if (Flush() && is_open()) owner_.OnRoom();
  });
}

// Sends the bytes that the channel itself holds. True if none are left.
bool Channel::Flush() {
  if (!tunnel_request_.empty()) tunnel_request_.erase(0, SendNow(tunnel_request_));
  if (has_unsent()) tls_->MarkSent(SendNow(tls_->unsent()));
  return tunnel_request_.empty() && !has_unsent();
}

std::size_t Channel::SendNow(std::string_view first, std::string_view second) {
  if (send_error_) return 0;
  std::array<iovec, 2> parts = {iovec{const_cast<char*>(first.data()), first.size()},
                                iovec{const_cast<char*>(second.data()), second.size()}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t count = ::sendmsg(socket_->get(), &message, MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN && errno != EINTR)
    StopSending(SystemError("the connection was lost", errno));
  const std::size_t sent = count < 0 ? 0 : static_cast<std::size_t>(count);
  if (sent < first.size() + second.size()) AwaitRoom();
  return sent;
}

// A server that refuses a request often hangs up on it. Its answer can still be read, and then the end.
void Channel::StopSending(Error cause) {
  send_error_ = std::move(cause);
  ::shutdown(socket_->get(), SHUT_RD);
}

void Channel::End(Error cause) {
  const bool is_dropped = cause.system_code == kClosedByServer || cause.system_code == ECONNRESET;
  if (is_dropped && phase_ == Phase::kTunneling) cause.message = "the proxy closed the connection";
  if (is_dropped && phase_ == Phase::kHandshaking) {
    cause.message = "the server closed the connection in the TLS handshake; perhaps it does not speak TLS";
  }
  const bool was_open = is_open();
  Close();
  if (was_open) {
    owner_.OnEnd(cause);
  } else {
    owner_.OnCannotOpen(cause);
  }
}

}  // namespace rigwatch::net
