#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/byte_buffer.h"
#include "net/client.h"

namespace rigwatch::net {

// The client's side of one HTTP/2 connection, with one request at a time. It knows no socket.
class Http2Session {
 public:
  // As HTTP/2 counts them, with 32 bytes for each field, over all of a reply's headers and trailers.
  static constexpr std::size_t kLimitHeaderBytes = 64 << 10;

  enum class Progress : std::uint8_t {
    kIdle,
    kWaiting,
    kDone,
    kRefused,
    kReset,
    kHeadersTooLarge,
    kBodyTooLarge
  };

  explicit Http2Session(std::size_t limit_body_bytes);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;

  // The body is `prefix` and then `rest`. Both must stay valid while Write may be called for this request.
  void Request(std::span<const HttpHeader> headers, std::string_view prefix, std::string_view rest);

  Result<> Read(std::string_view bytes);
  // Appends whole frames until `output` holds `enough_bytes` or there are no more.
  Result<> Write(ByteBuffer& output, std::size_t enough_bytes);

  Progress progress() const { return progress_; }
  bool has_reply_begun() const { return header_bytes_ > 0; }
  bool is_request_written() const { return is_request_written_; }
  std::string_view reset_cause() const { return ::nghttp2_http2_strerror(reset_code_); }
  // False once either side has said that the connection is to end.
  bool takes_requests() const { return ::nghttp2_session_check_request_allowed(session_.get()) != 0; }
  // Ends the request.
  Reply TakeReply();

 private:
  struct Callbacks;

  bool IsAwaited(std::int32_t stream) const { return stream == stream_ && progress_ == Progress::kWaiting; }
  Error Nonsense() const;

  std::size_t limit_body_bytes_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr, ::nghttp2_session_del};
  ByteBuffer* output_ = nullptr;  // these two are the arguments of Write
  std::size_t enough_bytes_ = 0;
  bool has_server_settings_ = false;
  bool has_given_up_ = false;

  std::int32_t stream_ = 0;
  Progress progress_ = Progress::kIdle;
  std::array<std::string_view, 2> unwritten_;
  bool is_request_written_ = false;
  std::uint32_t reset_code_ = 0;
  std::size_t header_bytes_ = 0;
  Reply reply_;
};

}  // namespace rigwatch::net
