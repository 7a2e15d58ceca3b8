#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.h"

namespace boost::asio {
class io_context;
}

namespace rigwatch::net {

class Timer;

// The one thread on which everything that cannot block runs.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Returns after Stop, and may then be called again.
  void Run();
  void Stop();

  // Runs `task` on the loop, after the events that are ready now. Any thread may call this.
  void Post(std::function<void()> task);

  // Calls `handler` on the loop at each SIGTERM or SIGINT.
  void OnTermination(std::function<void()> handler);

  // For the other classes in net/.
  boost::asio::io_context& context();

 private:
  friend class Timer;
  struct State;
  using Schedule = std::multimap<MonotonicTime, Timer*>;

  void ArmClock();
  void AwaitClock();
  void AwaitSignal();

  Schedule schedule_;
  std::unique_ptr<State> state_;
};

// Calls a function on the loop at a chosen time. Destroying it cancels the call; the function must not do
// that.
class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> on_expiry) : loop_(loop), on_expiry_(std::move(on_expiry)) {}
  ~Timer() { Cancel(); }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void FireAt(MonotonicTime time);
  void FireAfter(Duration delay) { FireAt(Now() + delay); }
  // Leaves an earlier time as it is, which costs no system call.
  void FireNoLaterThan(MonotonicTime time) {
    if (!entry_ || time < (*entry_)->first) FireAt(time);
  }
  void Cancel();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> on_expiry_;
  std::optional<EventLoop::Schedule::iterator> entry_;
};

}  // namespace rigwatch::net
