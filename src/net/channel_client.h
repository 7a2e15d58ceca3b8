#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "net/channel.h"
#include "net/client.h"

namespace rigwatch::net {

// The life of a call, whatever the protocol: its deadline, its connection, and the delivery of its result.
class ChannelClient : public Client, protected ChannelOwner {
 public:
  void Post(std::string_view body, bool is_gzipped, Duration timeout, Done done) final;

 protected:
  struct Call {
    std::string_view body;
    bool is_gzipped = false;
    Duration timeout{};
    MonotonicTime deadline;
    bool is_on_old_connection = false;
    bool was_repeated = false;
  };

  ChannelClient(EventLoop& loop, BlockingPool& pool, ClientOptions options, bool needs_http2);

  // Starts to send the call, from its first byte, on the open channel.
  virtual void SendRequest() = 0;

  void Succeed(Reply reply);
  // Closes the channel, and fails the call if there is one.
  void Fail(const Error& cause);
  void FailAsTooLarge();
  // For a call that the server most likely never took up: tries a new connection, but only once.
  void RepeatOrFail(const Error& cause);

  const ClientOptions& options() const { return options_; }
  Channel& channel() { return channel_; }
  const std::optional<Call>& call() const { return call_; }

 private:
  void OnCannotOpen(const Error& cause) final { Fail(cause); }
  void Finish(Result<Reply> result);

  EventLoop& loop_;
  ClientOptions options_;
  Channel channel_;
  Timer deadline_timer_;
  std::optional<Call> call_;
  std::shared_ptr<Done> done_ = std::make_shared<Done>();  // a posted delivery finds it gone with the client
};

}  // namespace rigwatch::net
