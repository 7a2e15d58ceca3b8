#include "sources/workload/poller.h"

#include <algorithm>

namespace rigwatch::sources {
namespace {

// Longer than any interval at which Prometheus can scrape.
constexpr Duration kDemandLasts = std::chrono::minutes(6);

}  // namespace

Poller::Poller(net::EventLoop& loop, Duration interval, std::function<void()> ask)
    : interval_(interval), ask_(std::move(ask)), timer_(loop, [this] { Ask(); }) {}

void Poller::NoteDemand(MonotonicTime now) {
  demanded_at_ = now;
  // Even the first call waits for a turn of the loop, so that no sample does its work.
  if (!std::exchange(is_running_, true)) timer_.FireAt(now);
}

void Poller::Ask() {
  const MonotonicTime now = Now();
  is_running_ = now - demanded_at_ < kDemandLasts;
  if (!is_running_) return;
  is_asking_ = true;
  is_hastened_ = false;
  asked_at_ = now;
  ask_();
}

void Poller::Hasten() {
  if (is_asking_ || !finished_at_ || failure_ || std::exchange(is_hastened_, true)) return;
  timer_.FireNoLaterThan(*finished_at_ + haste_pause_);
  haste_pause_ = std::min(haste_pause_ * 2, interval_);
}

void Poller::Finish(std::optional<Error> failure) {
  is_asking_ = false;
  finished_at_ = Now();
  failure_ = std::move(failure);
  timer_.FireAt(*finished_at_ + (failure_ ? retry_pause_ : interval_));
  retry_pause_ = failure_ ? std::min(retry_pause_ * 2, interval_) : kShortestPause;
}

}  // namespace rigwatch::sources
