#include "net/channel_client.h"

#include <algorithm>

#include "base/format.h"

namespace rigwatch::net {
namespace {

// As good as none, and far from overflowing a time.
constexpr Duration kLongestTimeout = std::chrono::days(365);

}  // namespace

ChannelClient::ChannelClient(EventLoop& loop, BlockingPool& pool, ClientOptions options, bool needs_http2)
    : loop_(loop),
      options_(std::move(options)),
      channel_(loop, pool, options_, needs_http2, *this),
      deadline_timer_(loop, [this] {
        Fail({Format("timed out after {:g} s {}", Seconds(call_->timeout), channel_.activity()), ETIMEDOUT});
      }) {}

void ChannelClient::Post(std::string_view body, bool is_gzipped, Duration timeout, Done done) {
  *done_ = std::move(done);
  call_ = Call{.body = body,
               .is_gzipped = is_gzipped,
               .timeout = timeout,
               .deadline = Now() + std::min(timeout, kLongestTimeout),
               .is_on_old_connection = channel_.is_open()};
  deadline_timer_.FireAt(call_->deadline);
  if (channel_.is_open()) {
    SendRequest();
  } else {
    channel_.Open(call_->deadline);
  }
}

void ChannelClient::Succeed(Reply reply) { Finish(std::move(reply)); }

void ChannelClient::Fail(const Error& cause) {
  channel_.Close();
  if (!call_) return;
  std::string peer = options_.unix_socket.empty() ? ToString(options_.url.address) : options_.unix_socket;
  if (options_.proxy) peer += Format(" through the proxy {}", ToString(options_.proxy->address));
  Finish(Error{Format("{}: {}", peer, cause.message), cause.system_code});
}

void ChannelClient::FailAsTooLarge() {
  Fail({Format("the reply is larger than the limit of {} bytes", options_.limit_reply_bytes), EMSGSIZE});
}

void ChannelClient::RepeatOrFail(const Error& cause) {
  if (!call_ || call_->was_repeated) {
    Fail(cause);
    return;
  }
  call_->was_repeated = true;
  call_->is_on_old_connection = false;
  channel_.Open(call_->deadline);
}

// Delivery takes a turn of its own, so that nothing of ours is on the stack when `done` destroys the client.
void ChannelClient::Finish(Result<Reply> result) {
  call_.reset();
  deadline_timer_.Cancel();
  loop_.Post([weak = std::weak_ptr(done_), result = std::move(result)]() mutable {
    if (const auto done = weak.lock()) std::exchange(*done, nullptr)(std::move(result));
  });
}

}  // namespace rigwatch::net
