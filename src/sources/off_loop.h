#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/format.h"
#include "net/blocking_pool.h"
#include "sources/report.h"

namespace rigwatch::sources {

// One source's calls off the loop. A sample waits for those of the latest round, until their deadline.
class OffLoop {
 public:
  OffLoop(net::BlockingPool& pool, Duration deadline, std::function<void()> on_round_done)
      : pool_(pool), deadline_(deadline), on_round_done_(std::move(on_round_done)) {}

  void BeginRound(MonotonicTime now);
  bool IsAwaited(MonotonicTime now) const { return awaited_calls_ > 0 && now < round_deadline_; }
  MonotonicTime round_deadline() const { return round_deadline_; }

  // `done` runs on the loop, and returns how long the call took.
  void Run(std::function<void()> work, std::function<Duration()> done);

  // The time that calls have taken since this was last asked.
  Duration TakeSpentTime() { return std::exchange(spent_, {}); }

 private:
  net::BlockingPool& pool_;
  Duration deadline_;
  std::function<void()> on_round_done_;
  MonotonicTime round_deadline_;
  std::uint64_t round_ = 0;
  std::size_t awaited_calls_ = 0;
  Duration spent_{};
};

// No reading older than this is given out.
inline constexpr Duration kMaxReadingAge = std::chrono::seconds(60);

enum class Pace : std::uint8_t {
  kEverySample,
  // At most twice a second, and so seldom that the calls fill 1 % of the time, but at least every 10 s.
  kBudgeted,
  // For a device that each read would keep from sleeping: every 30 s.
  kSeldom,
};

// A reading of one device or mount by a call that may block. At most one call is outstanding.
template <typename T>
class SlowCall {
 public:
  explicit SlowCall(Pace pace = Pace::kBudgeted) : pace_(pace) {}

  void SetPace(Pace pace) { pace_ = pace; }
  bool is_outstanding() const { return state_->is_outstanding; }

  bool IsDue(MonotonicTime now) const {
    if (state_->is_outstanding) return false;
    if (!state_->outcome || pace_ == Pace::kEverySample) return true;
    if (pace_ == Pace::kSeldom) return now >= state_->outcome->finished_at + std::chrono::seconds(30);
    const Duration rest = std::clamp<Duration>(state_->outcome->took * 100, std::chrono::milliseconds(500),
                                               std::chrono::seconds(10));
    return now >= state_->outcome->finished_at + rest;
  }

  // `read` is `T(Report&)`. It runs on another thread, perhaps for ever, and so must own what it uses.
  template <typename Read>
  void Start(OffLoop& off_loop, Read read) {
    state_->is_outstanding = true;
    state_->started_at = Now();
    state_->deadline = off_loop.round_deadline();
    auto outcome = std::make_shared<Outcome>();
    off_loop.Run(
        [outcome, read = std::move(read)] {
          const MonotonicTime started_at = Now();
          outcome->value = read(outcome->report);
          outcome->finished_at = Now();
          outcome->took = outcome->finished_at - started_at;
        },
        [outcome, state = state_] {
          state->is_outstanding = false;
          state->late_in_a_row = outcome->finished_at > state->deadline ? state->late_in_a_row + 1 : 0;
          state->outcome = outcome;
          return outcome->took;
        });
  }

  // The latest reading, with its problems added to `report`; or null, with `thing` reported as stuck.
  // A call that misses its deadline withdraws the reading before it. The exception is a budgeted device that
  // is slow every time, and is no slower now: it would otherwise never be reported.
  std::shared_ptr<const T> Latest(MonotonicTime now, std::string_view thing, Report& report) const {
    const State& state = *state_;
    const bool is_overdue = state.is_outstanding && now >= state.deadline;
    const bool is_merely_slow = pace_ != Pace::kEverySample && state.late_in_a_row >= 2 &&
                                now - state.started_at <= state.outcome->took * 2;
    if (!state.outcome || now - state.outcome->finished_at > kMaxReadingAge ||
        (is_overdue && !is_merely_slow)) {
      report.Stuck(thing);
      return nullptr;
    }
    if (is_overdue) report.Note(Format("{}: answers late, so the reading is that of the call before", thing));
    report.Merge(state.outcome->report);
    return {state.outcome, &state.outcome->value};
  }

 private:
  struct Outcome {
    T value{};
    Report report;
    MonotonicTime finished_at;
    Duration took{};
  };
  // Shared with the completion, which may run after the device, and this object, have gone.
  struct State {
    bool is_outstanding = false;
    unsigned late_in_a_row = 0;
    MonotonicTime started_at;
    MonotonicTime deadline;
    std::shared_ptr<const Outcome> outcome;
  };

  Pace pace_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rigwatch::sources
