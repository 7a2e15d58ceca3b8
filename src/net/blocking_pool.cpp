#include "net/blocking_pool.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace rigwatch::net {
namespace {

// Work that has waited this long for a thread gets one. Since each check may double the threads, a hundred
// mounts of one dead server are all being asked within 80 ms.
constexpr Duration kStallTime = std::chrono::milliseconds(10);

// A new thread inherits the mask, and signals are for the loop.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~AllSignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;

 private:
  sigset_t previous_{};
};

}  // namespace

struct BlockingPool::Shared : std::enable_shared_from_this<Shared> {
  struct Job {
    std::function<void()> work;
    std::uint64_t id = 0;
  };

  void Work();
  void AddThread();
  void DeliverFinished();

  std::mutex mutex;
  std::condition_variable has_work;
  BlockingPool* pool = nullptr;  // null once it is gone
  EventLoop* loop = nullptr;
  std::deque<Job> queue;
  std::vector<std::uint64_t> finished;
  std::size_t threads = 0;
  std::size_t idle_threads = 0;

  // Touched on the loop alone, so what a completion captured is never destroyed on another thread.
  std::map<std::uint64_t, std::function<void()>> completions;
  std::uint64_t next_id = 0;
};

void BlockingPool::Shared::Work() {
  std::unique_lock lock(mutex);
  while (pool != nullptr) {
    if (queue.empty()) {
      if (idle_threads > 0) break;
      ++idle_threads;
      has_work.wait(lock);
      --idle_threads;
      continue;
    }
    Job job = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    job.work();
    job.work = nullptr;
    lock.lock();
    if (pool == nullptr) break;
    if (finished.empty()) loop->Post([self = shared_from_this()] { self->DeliverFinished(); });
    finished.push_back(job.id);
  }
  --threads;
}

// Needs the mutex.
void BlockingPool::Shared::AddThread() {
  if (threads == kLimitThreads) return;
  const AllSignalsBlocked blocked;
  try {
    std::thread([self = shared_from_this()] { self->Work(); }).detach();
    ++threads;
  } catch (const std::system_error&) {
    // Out of threads: the work stays queued, its caller's deadline reports that, and the next check tries
    // again.
    return;
  }
}

void BlockingPool::Shared::DeliverFinished() {
  std::vector<std::uint64_t> ids;
  {
    const std::scoped_lock lock(mutex);
    if (pool == nullptr) return;
    ids.swap(finished);
    if (queue.empty()) pool->stall_check_.Cancel();
  }
  for (const std::uint64_t id : ids) {
    if (auto completion = completions.extract(id)) completion.mapped()();
  }
}

BlockingPool::BlockingPool(EventLoop& loop)
    : shared_(std::make_shared<Shared>()), stall_check_(loop, [this] { AddThreadsIfStalled(); }) {
  shared_->pool = this;
  shared_->loop = &loop;
}

BlockingPool::~BlockingPool() {
  shared_->completions.clear();
  const std::scoped_lock lock(shared_->mutex);
  shared_->pool = nullptr;
  shared_->queue.clear();
  shared_->has_work.notify_all();
}

void BlockingPool::Run(std::function<void()> work, std::function<void()> done) {
  const std::uint64_t id = shared_->next_id++;
  shared_->completions.emplace(id, std::move(done));
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->queue.push_back({std::move(work), id});
    if (shared_->threads == 0) shared_->AddThread();
  }
  shared_->has_work.notify_one();
  stall_check_.FireNoLaterThan(Now() + kStallTime);
}

void BlockingPool::AddThreadsIfStalled() {
  const std::scoped_lock lock(shared_->mutex);
  // At the limit, a thread that comes back takes up the queue; checking again would only be a wake-up.
  if (shared_->queue.empty() || shared_->threads == kLimitThreads) return;
  const std::size_t wanted = std::min(shared_->queue.size(), std::max<std::size_t>(shared_->threads, 1));
  for (std::size_t i = 0; i < wanted; ++i) shared_->AddThread();
  stall_check_.FireAfter(kStallTime);
}

}  // namespace rigwatch::net
