#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "heads/exposition.h"
#include "model/event.h"
#include "push/exporter.h"
#include "sampler/sampler.h"

namespace rigwatch::heads {

struct PushOptions {
  Duration interval = std::chrono::seconds(60);
  push::Options exporter;

  bool IsWanted() const {
    return exporter.Exports(push::Signal::kMetrics) || exporter.Exports(push::Signal::kLogs);
  }
};

// Samples the machine at each interval, and exports that and the agent's events by OTLP.
class Pusher {
 public:
  Pusher(net::EventLoop& loop, Sampler& sampler, const PushOptions& options,
         const ExpositionOptions& exposition);

  Result<> Start();
  void Stop(std::function<void()> done);

  void Emit(const Event& event);
  void Annotate(AgentCounters& counters) const;

 private:
  void Push();

  Sampler& sampler_;
  Duration interval_;
  bool pushes_metrics_;
  Exposition exposition_;
  std::shared_ptr<const wire::KeyValues> resource_;
  push::Exporter exporter_;
  net::Timer timer_;
  MonotonicTime next_push_at_;
};

}  // namespace rigwatch::heads
