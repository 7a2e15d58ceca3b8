#include "sources/off_loop.h"

namespace rigwatch::sources {

void OffLoop::BeginRound(MonotonicTime now) {
  ++round_;
  awaited_calls_ = 0;
  round_deadline_ = now + deadline_;
}

void OffLoop::Run(std::function<void()> work, std::function<Duration()> done) {
  ++awaited_calls_;
  pool_.Run(std::move(work), [this, round = round_, done = std::move(done)] {
    spent_ += done();
    if (round == round_ && --awaited_calls_ == 0) on_round_done_();
  });
}

}  // namespace rigwatch::sources
