#include <algorithm>
#include <array>
#include <limits>

#include "base/format.h"
#include "base/text.h"
#include "net/channel_client.h"
#include "net/http2_session.h"
#include "net/request_parts.h"

namespace rigwatch::net {
namespace {

using Progress = Http2Session::Progress;

// Before each message: whether it is compressed, then its size in four bytes, highest first.
constexpr std::size_t kFrameBytes = 5;

std::array<char, kFrameBytes> FrameFor(std::size_t size, bool is_compressed) {
  return {static_cast<char>(is_compressed), static_cast<char>(size >> 24), static_cast<char>(size >> 16),
          static_cast<char>(size >> 8), static_cast<char>(size)};
}

bool IsOneMessage(std::string_view body) {
  if (body.size() < kFrameBytes) return false;
  const auto expected = FrameFor(body.size() - kFrameBytes, body.front() != 0);
  return std::ranges::equal(expected, body.substr(0, kFrameBytes));
}

// Leaves the bare message in the body.
Result<> Unframe(Reply& reply) {
  const std::string_view verdict = reply.headers.Get("grpc-status");
  if (reply.status == 200 && verdict.empty()) return Error{"the reply has no grpc-status", EPROTO};
  const bool is_framed = IsOneMessage(reply.body);
  // A failure is worth hearing whatever comes with it, such as a load balancer's page.
  if (verdict == "0" && !is_framed && !reply.body.empty())
    return Error{"the reply is not one whole gRPC message", EPROTO};
  reply.is_compressed = is_framed && reply.body.front() != 0;
  reply.body.erase(0, is_framed ? kFrameBytes : std::string::npos);
  return {};
}

// The protocol allows eight digits.
std::string FormatTimeout(Duration left) {
  const std::int64_t ms =
      std::max<std::int64_t>(1, std::chrono::ceil<std::chrono::milliseconds>(left).count());
  return ms < 100'000'000 ? std::to_string(ms) + 'm' : std::to_string(ms / 1000) + 'S';
}

std::vector<HttpHeader> FixedFields(const ClientOptions& options) {
  std::vector<HttpHeader> fields = {{":method", "POST"},
                                    {":scheme", options.url.is_tls ? "https" : "http"},
                                    {":path", OriginTarget(options.url)},
                                    {":authority", Authority(options.url)},
                                    {"content-type", "application/grpc"},
                                    {"te", "trailers"},
                                    {"grpc-accept-encoding", "gzip"}};
  for (const HttpHeader& header : FixedHeaders(options))
    fields.push_back({ToLower(header.name), header.value});
  return fields;
}

class GrpcClient final : public ChannelClient {
 public:
  GrpcClient(EventLoop& loop, BlockingPool& pool, ClientOptions client_options)
      : ChannelClient(loop, pool, std::move(client_options), /*needs_http2=*/true),
        fields_(FixedFields(options())),
        fixed_fields_(fields_.size()) {}

 private:
  void OnOpen() override {
    session_.emplace(
        std::min<std::size_t>(options().limit_reply_bytes, std::numeric_limits<std::int32_t>::max()) +
        kFrameBytes);
    unsent_ = {};
    SendRequest();
  }

  void SendRequest() override {
    fields_.resize(fixed_fields_);
    fields_.push_back({"grpc-timeout", FormatTimeout(call()->deadline - Now())});
    if (call()->is_gzipped) fields_.push_back({"grpc-encoding", "gzip"});
    frame_ = FrameFor(call()->body.size(), call()->is_gzipped);
    session_->Request(fields_, {frame_.data(), frame_.size()}, call()->body);
    OnRoom();
  }

  void OnRoom() override {
    if (const auto sent = SendFrames(); !sent) {
      Fail(sent.error());
    } else {
      ActOnProgress();
    }
  }

  // New frames are made only when the last are gone, which bounds what a server that does not read can cost.
  Result<> SendFrames() {
    if (unsent_.empty()) {
      output_.Clear();
      if (auto written = session_->Write(output_, Channel::kTurnBytes); !written) return written;
      unsent_ = output_.view();
      if (unsent_.empty()) return {};
    } else {
      channel().AwaitRoom();  // for the frames that have been waiting behind these
    }
    unsent_.remove_prefix(channel().Send(unsent_));
    if (output_.size() >= Channel::kTurnBytes) channel().AwaitRoom();
    return {};
  }

  void OnInput(std::string_view bytes) override {
    const auto read = session_->Read(bytes);
    // A whole reply counts, whatever follows it.
    if (session_->progress() == Progress::kDone) OnReply();
    if (!read) {
      Fail(read.error());
    } else if (channel().is_open()) {
      OnRoom();
    }
  }

  void ActOnProgress() {
    switch (session_->progress()) {
      case Progress::kIdle:
        if (!session_->takes_requests()) channel().Close();
        break;
      case Progress::kWaiting:
      case Progress::kDone:
        break;
      case Progress::kRefused:
        RepeatOrFail({"the server refused the stream", ECONNREFUSED});
        break;
      case Progress::kReset:
        Fail({Format("the stream was reset ({})", session_->reset_cause()), ECONNRESET});
        break;
      case Progress::kHeadersTooLarge:
        Fail({Format("the reply's headers do not end within {} bytes", Http2Session::kLimitHeaderBytes),
              EPROTO});
        break;
      case Progress::kBodyTooLarge:
        FailAsTooLarge();
        break;
    }
  }

  void OnReply() {
    // After an early answer the session still points into the body, which the caller may now free.
    if (!session_->is_request_written()) channel().Close();
    Reply reply = session_->TakeReply();
    if (const auto unframed = Unframe(reply); !unframed) {
      Fail(unframed.error());
    } else {
      Succeed(std::move(reply));
    }
  }

  void OnEnd(const Error& cause) override {
    if (call() && call()->is_on_old_connection && !session_->has_reply_begun()) {
      RepeatOrFail(cause);
    } else {
      Fail(cause);
    }
  }

  std::vector<HttpHeader> fields_;
  std::size_t fixed_fields_;
  std::array<char, kFrameBytes> frame_{};
  std::optional<Http2Session> session_;  // of the last connection; used only while that is open
  ByteBuffer output_;
  std::string_view unsent_;  // the end of `output_`
};

}  // namespace

std::unique_ptr<Client> MakeGrpcClient(EventLoop& loop, BlockingPool& pool, ClientOptions options) {
  return std::make_unique<GrpcClient>(loop, pool, std::move(options));
}

}  // namespace rigwatch::net
