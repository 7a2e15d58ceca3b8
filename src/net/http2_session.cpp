#include "net/http2_session.h"

#include <algorithm>
#include <cerrno>
#include <new>
#include <vector>

#include "base/text.h"

namespace rigwatch::net {
namespace {

constexpr std::size_t kFrameHeadBytes = 9;
constexpr std::size_t kFieldOverheadBytes = 32;
constexpr std::size_t kLimitQueuedFrames = 2000;

std::string_view AsText(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

std::uint8_t* AsBytes(const std::string& text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

// They only take notes. The session's user acts on those once nghttp2 has returned.
struct Http2Session::Callbacks {
  static Http2Session& Self(void* user) { return *static_cast<Http2Session*>(user); }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                      std::size_t name_bytes, const std::uint8_t* value, std::size_t value_bytes,
                      std::uint8_t /*flags*/, void* user) {
    Http2Session& self = Self(user);
    if (!self.IsAwaited(frame->hd.stream_id)) return 0;
    self.header_bytes_ += name_bytes + value_bytes + kFieldOverheadBytes;
    if (self.header_bytes_ > kLimitHeaderBytes) {
      self.progress_ = Progress::kHeadersTooLarge;
    } else if (AsText(name, name_bytes) == ":status") {
      self.reply_.status = ParseInteger<int>(AsText(value, value_bytes)).value_or(0);
    } else if (self.reply_.status >= 200) {
      self.reply_.headers.Add(AsText(name, name_bytes), AsText(value, value_bytes));
    }
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t stream,
                    const std::uint8_t* bytes, std::size_t size, void* user) {
    Http2Session& self = Self(user);
    if (!self.IsAwaited(stream)) return 0;
    if (self.reply_.body.size() + size > self.limit_body_bytes_) {
      self.progress_ = Progress::kBodyTooLarge;
    } else {
      self.reply_.body += AsText(bytes, size);
    }
    return 0;
  }

  static int OnFrameRead(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    Http2Session& self = Self(user);
    if (frame->hd.type == NGHTTP2_SETTINGS) self.has_server_settings_ = true;
    if (self.IsAwaited(frame->hd.stream_id) && EndsStream(*frame)) self.progress_ = Progress::kDone;
    return 0;
  }

  static int OnFrameWritten(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    Http2Session& self = Self(user);
    // nghttp2 writes one of its own accord when the server breaks the protocol.
    if (frame->hd.type == NGHTTP2_GOAWAY) self.has_given_up_ = true;
    if (frame->hd.stream_id == self.stream_ && EndsStream(*frame)) self.is_request_written_ = true;
    return 0;
  }

  // A stream that a GOAWAY leaves out is closed as refused too.
  static int OnStreamClosed(nghttp2_session* /*session*/, std::int32_t stream, std::uint32_t code,
                            void* user) {
    Http2Session& self = Self(user);
    if (!self.IsAwaited(stream)) return 0;
    self.progress_ = code == NGHTTP2_REFUSED_STREAM ? Progress::kRefused : Progress::kReset;
    self.reset_code_ = code;
    return 0;
  }

  // The body goes straight to the output in WriteData, not through nghttp2's buffer.
  static ssize_t MeasureData(nghttp2_session* /*session*/, std::int32_t /*stream*/, std::uint8_t* /*room*/,
                             std::size_t room_bytes, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                             void* user) {
    const std::size_t left_bytes = Self(user).unwritten_[0].size() + Self(user).unwritten_[1].size();
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (left_bytes <= room_bytes) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(left_bytes, room_bytes));
  }

  static int WriteData(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/, const std::uint8_t* head,
                       std::size_t size, nghttp2_data_source* /*source*/, void* user) {
    Http2Session& self = Self(user);
    self.output_->Append(AsText(head, kFrameHeadBytes));
    for (std::string_view& part : self.unwritten_) {
      const std::string_view taken = part.substr(0, size);
      self.output_->Append(taken);
      part.remove_prefix(taken.size());
      size -= taken.size();
    }
    // Otherwise nghttp2 would go on for as long as the server's window allows.
    return self.output_->size() >= self.enough_bytes_ ? NGHTTP2_ERR_PAUSE : 0;
  }

  static bool EndsStream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }
};

Http2Session::Http2Session(std::size_t limit_body_bytes) : limit_body_bytes_(limit_body_bytes) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (::nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  ::nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  ::nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  ::nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::OnFrameRead);
  ::nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::OnFrameWritten);
  ::nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnStreamClosed);
  ::nghttp2_session_callbacks_set_send_data_callback(callbacks, Callbacks::WriteData);
  nghttp2_session* session = nullptr;
  const int code = ::nghttp2_session_client_new(&session, callbacks, this);
  ::nghttp2_session_callbacks_del(callbacks);
  if (code != 0) throw std::bad_alloc();
  session_.reset(session);
  const std::array<nghttp2_settings_entry, 2> settings = {
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kLimitHeaderBytes}}};
  if (::nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size()) != 0)
    throw std::bad_alloc();
}

void Http2Session::Request(std::span<const HttpHeader> headers, std::string_view prefix,
                           std::string_view rest) {
  std::vector<nghttp2_nv> fields;
  fields.reserve(headers.size());
  for (const auto& [name, value] : headers) {
    fields.push_back({AsBytes(name), AsBytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  unwritten_ = {prefix, rest};
  is_request_written_ = false;
  const nghttp2_data_provider body{.read_callback = Callbacks::MeasureData};
  stream_ = ::nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, nullptr);
  progress_ = stream_ > 0 ? Progress::kWaiting : Progress::kRefused;
}

Result<> Http2Session::Read(std::string_view bytes) {
  const ssize_t code = ::nghttp2_session_mem_recv(
      session_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  // nghttp2 bounds the answers that it queues for PING and SETTINGS, but not those for other frames.
  if (code == NGHTTP2_ERR_FLOODED ||
      ::nghttp2_session_get_outbound_queue_size(session_.get()) > kLimitQueuedFrames) {
    return Error{"the server sends HTTP/2 frames faster than it reads the answers", EPROTO};
  }
  if (code < 0) return Nonsense();
  return {};
}

Result<> Http2Session::Write(ByteBuffer& output, std::size_t enough_bytes) {
  output_ = &output;
  enough_bytes_ = enough_bytes;
  while (output.size() < enough_bytes) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = ::nghttp2_session_mem_send(session_.get(), &bytes);
    if (size < 0 || has_given_up_) return Nonsense();
    if (size == 0) break;
    output.Append(AsText(bytes, static_cast<std::size_t>(size)));
  }
  return {};
}

Reply Http2Session::TakeReply() {
  progress_ = Progress::kIdle;
  header_bytes_ = 0;
  return std::exchange(reply_, {});
}

Error Http2Session::Nonsense() const {
  return {has_server_settings_ ? "the reply is not well-formed HTTP/2"
                               : "the server does not speak HTTP/2, which gRPC needs",
          EPROTO};
}

}  // namespace rigwatch::net
