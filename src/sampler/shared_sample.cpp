#include "sampler/shared_sample.h"

#include <utility>

namespace rigwatch {

void SharedSample::Get(Sampler::Receiver receive) {
  if (cached_ && Now() - cached_->observed_at < kLifetime) {
    receive(*cached_);
    return;
  }
  waiting_.push_back(std::move(receive));
  if (waiting_.size() > 1) return;
  viewer_.ForgetBaseline();
  sampler_.Sample(viewer_, [this](const Snapshot& snapshot) {
    cached_ = snapshot;
    for (const Sampler::Receiver& waiter : std::exchange(waiting_, {})) waiter(*cached_);
  });
}

}  // namespace rigwatch
