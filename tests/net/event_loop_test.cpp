#include "net/event_loop.h"

#include <gmock/gmock.h>

#include <thread>

#include "net/blocking_pool.h"
#include "support/loop.h"

namespace rigwatch::net {
namespace {

using namespace std::chrono_literals;

class Loop : public testing::Test {
 protected:
  std::function<void()> Note(char letter) {
    return [this, letter] { noted_ += letter; };
  }
  void RunUntilNoted(std::size_t count) {
    test::RunUntil(loop_, [&] { return noted_.size() >= count; });
  }

  EventLoop loop_;
  std::string noted_;
  test::Gate gate_;
};

TEST_F(Loop, TimersFireInOrderAndNeverEarly) {
  const MonotonicTime start = Now();
  Timer last(loop_, Note('c'));
  Timer overdue(loop_, Note('a'));
  Timer moved(loop_, Note('b'));
  last.FireAt(start + 20ms);
  overdue.FireAt(start - 1s);
  moved.FireAt(start + 1h);
  moved.FireNoLaterThan(start + 10ms);
  moved.FireNoLaterThan(start + 1h);
  RunUntilNoted(3);
  EXPECT_EQ(noted_, "abc");
  EXPECT_GE(Now() - start, 20ms);
}

TEST_F(Loop, ATimerThatIsCancelledOrDestroyedDoesNotFireThoughItIsDue) {
  const MonotonicTime now = Now();
  Timer cancelled(loop_, Note('x'));
  auto destroyed = std::make_unique<Timer>(loop_, Note('y'));
  Timer first(loop_, [&] {
    cancelled.Cancel();
    destroyed.reset();
  });
  Timer last(loop_, Note('z'));
  for (Timer* const timer : {&first, &cancelled, destroyed.get(), &last}) timer->FireAt(now);
  RunUntilNoted(1);
  EXPECT_EQ(noted_, "z");
}

TEST_F(Loop, ATimerMaySetItselfAgain) {
  Timer timer(loop_, [&] {
    noted_ += 'a';
    if (noted_.size() < 3) timer.FireAfter(0ms);
  });
  timer.FireAfter(0ms);
  RunUntilNoted(3);
  EXPECT_EQ(noted_, "aaa");
}

TEST_F(Loop, WorkRunsOffTheLoopAndItsCompletionOnIt) {
  BlockingPool pool(loop_);
  const auto worker = std::make_shared<std::thread::id>();
  std::thread::id completer;
  pool.Run([worker] { *worker = std::this_thread::get_id(); },
           [&] { completer = std::this_thread::get_id(); });
  test::RunUntil(loop_, [&] { return completer != std::thread::id(); });
  EXPECT_EQ(completer, std::this_thread::get_id());
  EXPECT_THAT(*worker, testing::AllOf(testing::Ne(completer), testing::Ne(std::thread::id())));
}

TEST_F(Loop, WorkBehindBlockedCallsGetsAThread) {
  BlockingPool pool(loop_);
  for (int i = 0; i < 5; ++i) pool.Run(gate_.Waiter(), Note('b'));
  pool.Run([] {}, Note('a'));
  RunUntilNoted(1);
  EXPECT_EQ(noted_, "a");
  gate_.Open();
  RunUntilNoted(6);
  EXPECT_EQ(noted_, "abbbbb");
}

TEST_F(Loop, WorkPastTheLimitOfThreadsWaitsItsTurn) {
  constexpr int kLimit = BlockingPool::kLimitThreads;
  BlockingPool pool(loop_);
  for (int i = 0; i < kLimit + 2; ++i) pool.Run(gate_.Waiter(), Note('a'));
  test::RunUntil(loop_, [&] { return gate_.arrivals() >= kLimit; });
  test::RunFor(loop_, 50ms);
  EXPECT_EQ(gate_.arrivals(), kLimit);
  gate_.Open();
  RunUntilNoted(kLimit + 2);
}

TEST_F(Loop, APoolIsDestroyedWithoutWaitingAndCompletesNothingAfterwards) {
  std::weak_ptr<int> held_by_work;
  {
    BlockingPool pool(loop_);
    const auto token = std::make_shared<int>();
    held_by_work = token;
    pool.Run([token, wait = gate_.Waiter()] { wait(); }, Note('x'));
    test::RunUntil(loop_, [&] { return gate_.arrivals() == 1; });
  }
  gate_.Open();
  test::RunUntil(loop_, [&] { return held_by_work.expired(); });
  test::RunFor(loop_, 20ms);
  EXPECT_EQ(noted_, "");
}

}  // namespace
}  // namespace rigwatch::net
