#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "net/blocking_pool.h"
#include "sources/cuda/messages.h"

namespace rigwatch::sources::cuda {

// The tracer's calls off its loop. Another process's memory map, and any file, can keep one waiting for ever.
class Errands {
 public:
  explicit Errands(net::EventLoop& loop) : pool_(loop) {}

  // `work` must own all that it touches. `done` gets its result, on the loop.
  template <typename Work, typename Done>
  void Run(std::string subject, Work work, Done done) {
    const auto errand = outstanding_.insert(outstanding_.end(), {std::move(subject), Now()});
    const auto result = std::make_shared<std::optional<decltype(work())>>();
    pool_.Run([result, work = std::move(work)] { result->emplace(work()); },
              [this, errand, result, done = std::move(done)] {
                outstanding_.erase(errand);
                done(std::move(**result));
              });
  }

  void AddProblems(std::vector<Problem>& problems) const {
    constexpr Duration kPatience = std::chrono::seconds(10);
    if (!outstanding_.empty() && Now() - outstanding_.front().second > kPatience)
      problems.push_back({SourceState::kStuck, outstanding_.front().first + ": no answer"});
  }

 private:
  net::BlockingPool pool_;
  std::list<std::pair<std::string, MonotonicTime>> outstanding_;
};

}  // namespace rigwatch::sources::cuda
