#include <gmock/gmock.h>

#include <thread>

#include "sources/device_table.h"
#include "sources/off_loop.h"
#include "sources/report.h"
#include "support/loop.h"

namespace rigwatch::sources {
namespace {

using namespace std::chrono_literals;
using enum SourceState;
using testing::Pointee;

SourceStatus StatusOf(const Report& report) {
  SourceStatus status;
  report.WriteTo(status);
  return status;
}

TEST(Report, TheCauseDecidesTheState) {
  struct Case {
    int system_code;
    SourceState as_problem;
    SourceState as_lack;
  };
  for (const auto& [code, as_problem, as_lack] : {Case{ENOENT, kOk, kOk},
                                                  {EOPNOTSUPP, kOk, kOk},
                                                  {EACCES, kDenied, kOk},
                                                  {EINVAL, kFailed, kOk},
                                                  {EBUSY, kFailed, kOk},
                                                  {EIO, kFailed, kFailed},
                                                  {0, kFailed, kFailed}}) {
    Report problem;
    problem.GaveReadings();
    Report lack = problem;
    problem.Problem({"file", code});
    lack.Lacks({"file", code});
    EXPECT_EQ(StatusOf(problem).state, as_problem) << code;
    EXPECT_EQ(StatusOf(lack).state, as_lack) << code;
    EXPECT_EQ(StatusOf(lack).reason, "file");
  }
}

TEST(Report, ASourceWithNoReadingsIsNeverOkAndAlwaysSaysWhy) {
  EXPECT_EQ(StatusOf({}).state, kAbsent);
  EXPECT_NE(StatusOf({}).reason, "");
}

TEST(Report, ListsTheWorstFewAndCountsTheRest) {
  Report notes;
  for (const char* const note : {"a", "b", "c", "d", "e"}) notes.Note(note);
  Report report;
  report.OverLimit(3, "disks", 9);
  report.Merge(notes);
  report.Stuck("/mnt");
  const SourceStatus status = StatusOf(report);
  EXPECT_EQ(status.state, kStuck);
  EXPECT_EQ(status.dropped_items, 3);
  EXPECT_EQ(status.reason,
            "/mnt: no answer by the deadline; 3 disks past the limit of 9 are left out; a; b; and 3 more");
}

class Devices : public testing::Test {
 protected:
  // The devices that the table admits, each with its start time, and then the number dropped.
  std::string Pass(std::initializer_list<std::string_view> names, bool saw_whole_list = true) {
    std::string admitted;
    for (const std::string_view name : names) {
      if (const auto* const device = table_.Visit(name))
        admitted += Format("{}@{} ", name, device->counting_since_unix_ns);
    }
    Report report;
    table_.EndPass(now_ += 10, saw_whole_list, "devices", report);
    return Format("{}-{}", admitted, StatusOf(report).dropped_items);
  }

 private:
  NameFilter filter_{.exclude = {"x*"}};
  DeviceTable<int> table_{filter_, 2, 1};
  std::int64_t now_ = 0;
};

TEST_F(Devices, NeitherARepeatNorAFilteredNameTakesAPlace) {
  EXPECT_EQ(Pass({"x1", "x2", "x3", "a", "a", "b"}), "a@1 b@1 -0");
}

TEST_F(Devices, ThoseThatHaveAPlaceKeepItUntilTheyGo) {
  EXPECT_EQ(Pass({"a", "b", "c"}), "a@1 b@1 -1");
  EXPECT_EQ(Pass({"c", "b", "a"}), "b@1 a@1 -1");
  Pass({"b", "c"});
  EXPECT_EQ(Pass({"b", "c"}), "b@1 c@1 -0");
}

TEST_F(Devices, OnlyAWholeListShowsThatADeviceDidNotExist) {
  Pass({}, false);
  EXPECT_EQ(Pass({"a"}), "a@1 -0");
  EXPECT_EQ(Pass({"a", "b"}), "a@1 b@20 -0");
}

// Each call is told the time, so deadlines pass without being waited for.
class Slow : public testing::Test {
 protected:
  static constexpr Duration kDeadline = 10s;

  void Start(int value, const std::function<void()>& wait = [] {}, Duration started_ago = {}) {
    off_loop_.BeginRound(Now() - started_ago);
    call_.Start(off_loop_, [=](Report& report) {
      wait();
      report.GaveReadings();
      return value;
    });
  }
  void Finish() {
    test::RunUntil(loop_, [&] { return !call_.is_outstanding(); });
  }
  std::shared_ptr<const int> LatestIn(Duration time) {
    Report report;
    auto reading = call_.Latest(Now() + time, "chip", report);
    status_ = StatusOf(report);
    return reading;
  }

  net::EventLoop loop_;
  net::BlockingPool pool_{loop_};
  int rounds_done_ = 0;
  OffLoop off_loop_{pool_, kDeadline, [this] { ++rounds_done_; }};
  SlowCall<int> call_;
  SourceStatus status_;
  test::Gate gate_;
};

TEST_F(Slow, ACallRestsAfterAnsweringAndItsReadingExpires) {
  const MonotonicTime before = Now();
  EXPECT_TRUE(call_.IsDue(before));
  Start(1);
  Finish();
  EXPECT_EQ(rounds_done_, 1);
  EXPECT_FALSE(call_.IsDue(before + 499ms));
  EXPECT_TRUE(call_.IsDue(Now() + 10s));
  EXPECT_THAT(LatestIn(0s), Pointee(1));
  EXPECT_EQ(status_.state, kOk);
  EXPECT_EQ(LatestIn(kMaxReadingAge + 1s), nullptr);
}

TEST_F(Slow, AnOverdueCallWithdrawsTheReadingAndIsNotRepeated) {
  Start(1);
  Finish();
  Start(2, gate_.Waiter());
  EXPECT_THAT(LatestIn(0s), Pointee(1));
  EXPECT_EQ(LatestIn(kDeadline), nullptr);
  EXPECT_EQ(status_.state, kStuck);
  EXPECT_FALSE(off_loop_.IsAwaited(Now() + kDeadline));
  EXPECT_FALSE(call_.IsDue(Now() + 24h));

  gate_.Open();
  Finish();
  EXPECT_THAT(LatestIn(kDeadline), Pointee(2));
}

TEST_F(Slow, ADeviceThatIsAlwaysLateIsReportedUntilItIsLaterStill) {
  for (const int value : {1, 2}) {
    Start(value, [] { std::this_thread::sleep_for(200ms); }, kDeadline);
    Finish();
  }
  Start(3, gate_.Waiter(), kDeadline);
  EXPECT_THAT(LatestIn(0s), Pointee(2));
  EXPECT_THAT(status_.reason, testing::HasSubstr("answers late"));
  EXPECT_EQ(LatestIn(30s), nullptr);
}

TEST_F(Slow, OneLateAnswerDoesNotExcuseTheNext) {
  Start(1, [] { std::this_thread::sleep_for(50ms); }, kDeadline);
  Finish();
  Start(2, gate_.Waiter(), kDeadline);
  EXPECT_EQ(LatestIn(0s), nullptr);
}

TEST_F(Slow, ALaterRoundNeitherWaitsForAnEarlierCallNorEndsWithIt) {
  Start(1, gate_.Waiter());
  off_loop_.BeginRound(Now());
  EXPECT_FALSE(off_loop_.IsAwaited(Now()));
  const test::Gate other;
  off_loop_.Run(other.Waiter(), [] { return Duration(); });
  gate_.Open();
  Finish();
  EXPECT_EQ(rounds_done_, 0);
}

}  // namespace
}  // namespace rigwatch::sources
