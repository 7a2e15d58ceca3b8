#include "support/loop.h"

#include <gtest/gtest.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace rigwatch::test {

void RunUntil(net::EventLoop& loop, const std::function<bool()>& is_done) {
  const MonotonicTime give_up_at = Now() + kPatience;
  net::Timer pause(loop, [&] { loop.Stop(); });
  while (!is_done()) {
    if (Now() > give_up_at) FAIL() << "what the test waits for never happened";
    pause.FireAfter(std::chrono::milliseconds(1));
    loop.Run();
  }
}

void RunFor(net::EventLoop& loop, Duration time) {
  net::Timer end(loop, [&] { loop.Stop(); });
  end.FireAfter(time);
  loop.Run();
}

struct Gate::State {
  std::mutex mutex;
  std::condition_variable opened;
  bool is_open = false;
  std::atomic<int> arrivals = 0;
};

Gate::Gate() : state_(std::make_shared<State>()) {}

std::function<void()> Gate::Waiter() const {
  return [state = state_] {
    std::unique_lock lock(state->mutex);
    ++state->arrivals;
    state->opened.wait(lock, [&] { return state->is_open; });
  };
}

int Gate::arrivals() const { return state_->arrivals; }

void Gate::Open() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_open = true;
  state_->opened.notify_all();
}

}  // namespace rigwatch::test
