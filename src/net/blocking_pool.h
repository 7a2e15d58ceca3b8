#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "net/event_loop.h"

namespace rigwatch::net {

// Runs calls that may block for ever. It has no thread until the first call, keeps one while calls return,
// and adds more only when work is waiting behind a call that does not.
// Destroying it waits for nothing: a thread that is still in a call is abandoned.
class BlockingPool {
 public:
  static constexpr std::size_t kLimitThreads = 128;

  explicit BlockingPool(EventLoop& loop);
  ~BlockingPool();
  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;

  // `work` may outlive everything else, so it must own all that it touches.
  // `done` runs on the loop afterwards, unless the pool is gone by then.
  void Run(std::function<void()> work, std::function<void()> done);

 private:
  struct Shared;

  void AddThreadsIfStalled();

  std::shared_ptr<Shared> shared_;
  Timer stall_check_;
};

}  // namespace rigwatch::net
