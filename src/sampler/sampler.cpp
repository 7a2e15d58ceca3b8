#include "sampler/sampler.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/log.h"
#include "sources/source.h"

namespace rigwatch {

struct Sampler::Slot {
  std::unique_ptr<sources::Source> source;
  sources::OffLoop off_loop;
  Duration spent_starting{};
  std::optional<SourceState> last_state;
};

Sampler::Sampler(net::EventLoop& loop, const SamplerOptions& options)
    : loop_(loop),
      enabled_(options.enabled),
      deadline_(options.deadline),
      gpu_deadline_(options.gpu_deadline),
      machine_(options.sources),
      pool_(loop),
      timer_(loop, [this] { ServeReadyRequests(); }) {
  snapshot_.boot_unix_ns = machine_.boot_unix_ns();
  snapshot_.agent.started_unix_ns = UnixNanosecondsNow();
}

Sampler::~Sampler() = default;

void Sampler::Sample(Viewer& viewer, Receiver receive) {
  if (is_delivering_) {
    // A receiver is asking. A baseline taken now would overwrite the snapshot under the other receivers.
    loop_.Post([this, &viewer, receive = std::move(receive)] { Sample(viewer, receive); });
    return;
  }
  const MonotonicTime now = Now();
  const SourceSet sources = viewer.sources_ & enabled_;
  StartSources(sources, now);
  if (const SourceSet timed = sources & kUtilizationSources;
      viewer.wants_utilization_ && !timed.empty() && !viewer.tracker_.has_baseline()) {
    ReadSources(timed, true);
    viewer.tracker_.Look(snapshot_);
    viewer.first_window_ends_at_ = snapshot_.observed_at + kUtilizationWindow;
  }
  waiting_.push_back({&viewer, std::move(receive), viewer.first_window_ends_at_, now});
  // Posted, so that the requests which arrived together with this one share the read.
  if (std::exchange(is_serving_posted_, true)) return;
  loop_.Post([this] {
    is_serving_posted_ = false;
    ServeReadyRequests();
  });
}

Sampler::Slot& Sampler::SlotOf(SourceId id) {
  auto& slot = slots_[static_cast<std::size_t>(id)];
  if (!slot) {
    slot = std::make_unique<Slot>(
        Slot{MakeSource(id, machine_), {pool_, DeadlineOf(id), [this] { ServeReadyRequests(); }}});
  }
  return *slot;
}

void Sampler::StartSources(SourceSet sources, MonotonicTime now) {
  MonotonicTime started_at = now;
  for (const SourceId id : kAllSourceIds) {
    if (!sources.Has(id)) continue;
    Slot& slot = SlotOf(id);
    if (slot.off_loop.IsAwaited(now)) continue;  // this request joins the round that is under way
    slot.off_loop.BeginRound(now);
    slot.source->Start(now, slot.off_loop);
    const MonotonicTime finished_at = Now();
    slot.spent_starting += finished_at - std::exchange(started_at, finished_at);
  }
}

void Sampler::ReadSources(SourceSet sources, bool is_only_a_baseline) {
  snapshot_.sources = sources;
  snapshot_.observed_at = Now();
  snapshot_.observed_unix_ns = UnixNanosecondsNow();
  MonotonicTime started_at = snapshot_.observed_at;
  for (const SourceId id : kAllSourceIds) {
    if (!sources.Has(id)) continue;
    Slot& slot = SlotOf(id);
    sources::Report report;
    slot.source->Read(snapshot_, report);
    // A baseline does not wait for the slow calls, so it cannot judge them.
    if (is_only_a_baseline) continue;

    SourceStatus& status = snapshot_.status(id);
    report.WriteTo(status);
    const MonotonicTime finished_at = Now();
    const Duration spent = finished_at - std::exchange(started_at, finished_at) +
                           std::exchange(slot.spent_starting, {}) + slot.off_loop.TakeSpentTime();
    status.duration_ns = spent.count();
    status.total_duration_ns += status.duration_ns;
    if (slot.last_state != status.state)
      AnnounceChangeOfState(id, std::exchange(slot.last_state, status.state));
  }
}

void Sampler::AnnounceChangeOfState(SourceId id, std::optional<SourceState> previous) {
  const SourceStatus& status = snapshot_.status(id);
  const bool is_trouble = status.state > SourceState::kAbsent;
  const bool is_news = previous || is_trouble;
  const LogLevel level_if_no_trouble = is_news ? LogLevel::kInfo : LogLevel::kDebug;
  Log(is_trouble ? LogLevel::kWarning : level_if_no_trouble,
      status.state == SourceState::kOk
          ? Format("source {} is ok", Name(id))
          : Format("source {} is {}: {}", Name(id), Name(status.state), status.reason));
  if (is_news && event_listener_)
    event_listener_(
        {snapshot_.observed_unix_ns, SourceChangedState{id, previous, status.state, status.reason}});
}

MonotonicTime Sampler::ReadyAt(const Request& request, MonotonicTime now) const {
  MonotonicTime ready_at = request.not_before;
  for (const SourceId id : kAllSourceIds) {
    const auto& slot = slots_[static_cast<std::size_t>(id)];
    if (!slot || !request.viewer->sources_.Has(id) || !slot->off_loop.IsAwaited(now)) continue;
    ready_at =
        std::max(ready_at, std::min(slot->off_loop.round_deadline(), request.asked_at + DeadlineOf(id)));
  }
  return ready_at;
}

void Sampler::ServeReadyRequests() {
  const MonotonicTime now = Now();
  std::optional<MonotonicTime> next_ready_at;
  SourceSet wanted;
  std::erase_if(waiting_, [&](Request& request) {
    if (const MonotonicTime ready_at = ReadyAt(request, now); ready_at > now) {
      next_ready_at = std::min(ready_at, next_ready_at.value_or(ready_at));
      return false;
    }
    wanted = wanted | request.viewer->sources_;
    ready_.push_back(std::move(request));
    return true;
  });
  if (next_ready_at) {
    timer_.FireAt(*next_ready_at);
  } else {
    timer_.Cancel();
  }
  if (ready_.empty()) return;

  is_delivering_ = true;
  ReadSources(wanted & enabled_, false);
  for (const Event& event : machine_.TakeEvents()) {
    if (event_listener_) event_listener_(event);
  }
  if (annotate_) annotate_(snapshot_.agent);
  for (const Request& request : ready_) {
    Viewer& viewer = *request.viewer;
    snapshot_.sources = viewer.sources_ & enabled_;
    snapshot_.utilization = viewer.wants_utilization_ ? viewer.tracker_.Look(snapshot_) : Utilization();
    request.receive(snapshot_);
  }
  ready_.clear();
  is_delivering_ = false;
}

}  // namespace rigwatch
