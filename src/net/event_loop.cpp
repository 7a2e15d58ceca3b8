#include "net/event_loop.h"

#include <sys/timerfd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <system_error>
#include <tuple>

namespace rigwatch::net {

namespace asio = boost::asio;

// Timers have a timerfd of their own, because once Asio's has been used it fires every five minutes for
// ever, and an agent with no client must not wake at all.
struct EventLoop::State {
  asio::io_context context{1};
  asio::posix::stream_descriptor clock{context};
  std::optional<MonotonicTime> clock_set_for;
  std::uint64_t expirations = 0;
  std::optional<asio::signal_set> signals;
  std::function<void()> on_termination;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  const int fd = ::timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
  if (fd < 0) throw std::system_error(errno, std::generic_category(), "timerfd_create");
  state_->clock.assign(fd);
  AwaitClock();
}

EventLoop::~EventLoop() {
  // Handlers that never ran may own timers. They go with the context, and must find no clock to set.
  for (const auto& [time, timer] : schedule_) timer->entry_.reset();
}

void EventLoop::Run() {
  state_->context.restart();
  state_->context.run();
}

void EventLoop::Stop() { state_->context.stop(); }

void EventLoop::Post(std::function<void()> task) { asio::post(state_->context, std::move(task)); }

asio::io_context& EventLoop::context() { return state_->context; }

void EventLoop::OnTermination(std::function<void()> handler) {
  state_->on_termination = std::move(handler);
  state_->signals.emplace(state_->context, SIGTERM, SIGINT);
  AwaitSignal();
}

void EventLoop::AwaitSignal() {
  state_->signals->async_wait([this](boost::system::error_code error, int /*signal*/) {
    if (error) return;
    AwaitSignal();
    state_->on_termination();
  });
}

void EventLoop::ArmClock() {
  std::optional<MonotonicTime> wanted;
  if (!schedule_.empty()) wanted = schedule_.begin()->first;
  if (wanted == state_->clock_set_for) return;
  state_->clock_set_for = wanted;
  itimerspec setting{};  // all zero disarms
  if (wanted) {
    const std::int64_t ns = std::max<std::int64_t>(1, Duration(wanted->time_since_epoch()).count());
    setting.it_value = {ns / kNanosecondsPerSecond, ns % kNanosecondsPerSecond};
  }
  std::ignore = ::timerfd_settime(state_->clock.native_handle(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

void EventLoop::AwaitClock() {
  const auto room = asio::buffer(&state_->expirations, sizeof state_->expirations);
  state_->clock.async_read_some(room, [this](boost::system::error_code error, std::size_t /*bytes*/) {
    if (error == asio::error::operation_aborted) return;
    state_->clock_set_for.reset();
    const MonotonicTime now = Now();
    while (!schedule_.empty() && schedule_.begin()->first <= now) {
      Timer& timer = *schedule_.begin()->second;
      schedule_.erase(schedule_.begin());
      timer.entry_.reset();
      timer.on_expiry_();
    }
    ArmClock();
    AwaitClock();
  });
}

void Timer::FireAt(MonotonicTime time) {
  if (entry_) loop_.schedule_.erase(*entry_);
  entry_ = loop_.schedule_.emplace(time, this);
  loop_.ArmClock();
}

void Timer::Cancel() {
  if (!entry_) return;
  loop_.schedule_.erase(*entry_);
  entry_.reset();
  loop_.ArmClock();
}

}  // namespace rigwatch::net
