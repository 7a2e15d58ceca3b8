#pragma once

#include <functional>
#include <optional>

#include "base/result.h"
#include "net/event_loop.h"

namespace rigwatch::sources {

// Repeats a call in the background for as long as samples keep coming, and stops when they stop.
class Poller {
 public:
  // Each `ask` must lead to one Finish.
  Poller(net::EventLoop& loop, Duration interval, std::function<void()> ask);

  void NoteDemand(MonotonicTime now);
  // For when the last answer has proved to lack something. In vain, it waits longer each time.
  void Hasten();
  void Relax() { haste_pause_ = kShortestPause; }
  void Finish(std::optional<Error> failure);

  bool has_finished_once() const { return finished_at_.has_value(); }
  MonotonicTime asked_at() const { return asked_at_; }
  const std::optional<Error>& failure() const { return failure_; }

 private:
  static constexpr Duration kShortestPause = std::chrono::seconds(1);

  void Ask();

  Duration interval_;
  std::function<void()> ask_;
  net::Timer timer_;
  bool is_running_ = false;
  bool is_asking_ = false;
  bool is_hastened_ = false;
  MonotonicTime demanded_at_;
  MonotonicTime asked_at_;
  std::optional<MonotonicTime> finished_at_;
  std::optional<Error> failure_;
  Duration haste_pause_ = kShortestPause;
  Duration retry_pause_ = kShortestPause;
};

}  // namespace rigwatch::sources
