#pragma once

#include <functional>
#include <memory>

#include "base/result.h"
#include "base/unique_fd.h"
#include "net/event_loop.h"

namespace rigwatch::net {

// Owns a non-blocking descriptor and says when it is ready, so that its users need not compile Asio.
class WatchedFd {
 public:
  static Result<std::unique_ptr<WatchedFd>> Watch(EventLoop& loop, UniqueFd fd);

  // Cancels the calls that are to come. One of them may do this.
  virtual ~WatchedFd() = default;

  virtual int get() const = 0;

  // Each makes one call, later, in place of one that is still awaited. It may come without cause.
  virtual void WhenReadable(std::function<void()> call) = 0;
  virtual void WhenWritable(std::function<void()> call) = 0;
};

}  // namespace rigwatch::net
