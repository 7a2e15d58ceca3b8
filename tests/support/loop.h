#pragma once

#include <functional>
#include <memory>

#include "base/clock.h"
#include "net/event_loop.h"

namespace rigwatch::test {

// Longer than anything should take on the most crowded machine. Only a failing test waits this long.
inline constexpr Duration kPatience = std::chrono::seconds(30);

// Runs the loop until `is_done`. Fails the test if that takes more than kPatience.
void RunUntil(net::EventLoop& loop, const std::function<bool()>& is_done);
void RunFor(net::EventLoop& loop, Duration time);

// Stands in for a call that hangs. Its waiters go on when it is opened or destroyed, and may outlive it.
class Gate {
 public:
  Gate();
  ~Gate() { Open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  std::function<void()> Waiter() const;
  int arrivals() const;
  void Open();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rigwatch::test
