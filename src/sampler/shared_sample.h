#pragma once

#include <chrono>
#include <vector>

#include "sampler/sampler.h"

namespace rigwatch {

// The one sample that all heads for people show, so that fifty viewers cost one read.
// It is kept for a second, and each new one measures the CPU over a window of its own.
class SharedSample {
 public:
  static constexpr Duration kLifetime = std::chrono::seconds(1);

  explicit SharedSample(Sampler& sampler, SourceSet sources = SourceSet::All())
      : sampler_(sampler), viewer_(sources, true) {}

  // Calls `receive` before returning if the sample is fresh.
  void Get(Sampler::Receiver receive);

 private:
  Sampler& sampler_;
  Viewer viewer_;
  std::optional<Snapshot> cached_;
  std::vector<Sampler::Receiver> waiting_;
};

}  // namespace rigwatch
