#include <algorithm>

#include "base/format.h"
#include "net/channel_client.h"
#include "net/http_parser.h"
#include "net/request_parts.h"

namespace rigwatch::net {
namespace {

// The lines that are the same in every request.
std::string FixedHead(const ClientOptions& options) {
  const std::string authority = Authority(options.url);
  const bool is_forwarded = options.proxy && !options.url.is_tls;
  std::string head =
      Format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", options.uses_get ? "GET" : "POST",
             is_forwarded ? Format("http://{}", authority) : "", OriginTarget(options.url), authority);
  if (is_forwarded) head += ProxyAuthorizationLine(*options.proxy);
  for (const HttpHeader& header : FixedHeaders(options))
    head += Format("{}: {}\r\n", header.name, header.value);
  return head;
}

class HttpClient final : public ChannelClient {
 public:
  HttpClient(EventLoop& loop, BlockingPool& pool, ClientOptions client_options)
      : ChannelClient(loop, pool, std::move(client_options), /*needs_http2=*/false),
        head_(FixedHead(options())),
        fixed_head_bytes_(head_.size()) {}

 private:
  void OnOpen() override { SendRequest(); }

  void SendRequest() override {
    head_.resize(fixed_head_bytes_);
    if (call()->is_gzipped) head_ += "Content-Encoding: gzip\r\n";
    if (!options().uses_get)
      head_.append("Content-Length: ").append(std::to_string(call()->body.size())).append("\r\n");
    head_ += "\r\n";
    unsent_head_ = head_;
    unsent_body_ = call()->body;
    parser_.Start(options().limit_reply_bytes);
    is_awaiting_first_byte_ = true;
    OnRoom();
  }

  void OnRoom() override {
    if (!call() || is_all_taken()) return;
    const std::size_t taken = channel().Send(unsent_head_, unsent_body_);
    const std::size_t head_taken = std::min(taken, unsent_head_.size());
    unsent_head_.remove_prefix(head_taken);
    unsent_body_.remove_prefix(taken - head_taken);
  }

  void OnInput(std::string_view bytes) override {
    if (!call()) {
      channel().Close();
      return;
    }
    is_awaiting_first_byte_ = false;
    switch (parser_.Feed(bytes)) {
      case ParseProgress::kNeedsMore:
        break;
      case ParseProgress::kDone:
        OnReply();
        break;
      case ParseProgress::kMalformed:
        Fail({"the reply is not well-formed HTTP/1", EPROTO});
        break;
      case ParseProgress::kHeadersTooLarge:
        Fail({Format("the reply's headers do not end within {} bytes", HttpReplyParser::kLimitHeaderBytes),
              EPROTO});
        break;
      case ParseProgress::kBodyTooLarge:
        FailAsTooLarge();
        break;
    }
  }

  void OnReply() {
    // Some servers say this as they close an idle connection, and it crossed the request.
    if (reply_.status == 408 && call()->is_on_old_connection) {
      RepeatOrFail({"the server closed the connection", Channel::kClosedByServer});
      return;
    }
    const bool is_in_step = is_all_taken() && !channel().has_unsent() && parser_.excess().empty();
    if (!is_in_step || !parser_.wants_keep_alive()) channel().Close();
    Succeed(std::exchange(reply_, {}));
  }

  void OnEnd(const Error& cause) override {
    if (!call()) return;
    if (call()->is_on_old_connection && is_awaiting_first_byte_) {
      RepeatOrFail(cause);
    } else if (cause.system_code == Channel::kClosedByServer && parser_.FeedEnd() == ParseProgress::kDone) {
      Succeed(std::exchange(reply_, {}));
    } else {
      Fail(cause);
    }
  }

  bool is_all_taken() const { return unsent_head_.empty() && unsent_body_.empty(); }

  std::string head_;
  std::size_t fixed_head_bytes_;
  std::string_view unsent_head_;
  std::string_view unsent_body_;
  bool is_awaiting_first_byte_ = false;
  Reply reply_;
  HttpReplyParser parser_{reply_};
};

}  // namespace

std::unique_ptr<Client> MakeHttpClient(EventLoop& loop, BlockingPool& pool, ClientOptions options) {
  return std::make_unique<HttpClient>(loop, pool, std::move(options));
}

}  // namespace rigwatch::net
