#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "net/client.h"
#include "net/dialer.h"
#include "net/http_parser.h"
#include "net/tls_session.h"

namespace rigwatch::net {

// What a channel tells its user, who may close it and open it again from any of these.
class ChannelOwner {
 public:
  virtual ~ChannelOwner() = default;
  virtual void OnOpen() = 0;
  virtual void OnRoom() = 0;
  virtual void OnInput(std::string_view bytes) = 0;
  // The channel is closed already when one of these is called.
  virtual void OnCannotOpen(const Error& cause) = 0;
  virtual void OnEnd(const Error& cause) = 0;
};

// A stream of bytes to a client's server: TCP, then a proxy's tunnel and TLS where the options ask for them.
// While it is open it always reads, so it hears an early answer, and a server that hangs up between calls.
class Channel {
 public:
  // The system_code of an end that the server chose.
  static constexpr int kClosedByServer = ESHUTDOWN;
  // How much is framed or encrypted in one turn of the loop, and so how much of a body is ever held in copy.
  static constexpr std::size_t kTurnBytes = 128 << 10;

  // `options` must outlive it.
  Channel(EventLoop& loop, BlockingPool& pool, const ClientOptions& options, bool needs_http2,
          ChannelOwner& owner);

  void Open(MonotonicTime deadline);
  void Close();

  // Returns how many bytes it took of the two together. If not all, OnRoom follows. It calls the owner for
  // nothing, and a failure shows as OnEnd, after whatever the server has still said.
  std::size_t Send(std::string_view first, std::string_view second = {});
  void AwaitRoom();

  bool is_open() const { return phase_ == Phase::kOpen; }
  bool has_unsent() const { return tls_ && !tls_->unsent().empty(); }
  // What it waits for, to follow "timed out".
  std::string_view activity() const;

 private:
  enum class Phase : std::uint8_t { kClosed, kDialing, kTunneling, kHandshaking, kOpen };

  void OnDialed(Result<std::unique_ptr<WatchedFd>> socket);
  void OnReachedServer(std::string_view early_input);
  void AwaitInput();
  void Read();
  void ReadTunnelReply(std::string_view bytes);
  void ReadFromServer(std::string_view bytes);
  bool Flush();
  std::size_t SendNow(std::string_view first, std::string_view second = {});
  void StopSending(Error cause);
  void End(Error cause);

  const ClientOptions& options_;
  bool needs_http2_;
  ChannelOwner& owner_;
  Phase phase_ = Phase::kClosed;
  Dialer dialer_;
  std::unique_ptr<WatchedFd> socket_;
  std::unique_ptr<TlsSession> tls_;
  std::optional<Error> send_error_;
  std::string tunnel_request_;  // the part that is unsent
  Reply tunnel_reply_;
  HttpReplyParser tunnel_parser_{tunnel_reply_};
  ByteBuffer input_;
  ByteBuffer plaintext_;
};

}  // namespace rigwatch::net
