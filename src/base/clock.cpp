#include "base/clock.h"

#include <ctime>

#include "base/format.h"

namespace rigwatch {

MonotonicTime Now() {
  timespec time{};
  (void)::clock_gettime(CLOCK_BOOTTIME, &time);  // Fails only for a bad clock or address.
  return MonotonicTime(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

std::string FormatTimestamp(std::int64_t unix_ns) {
  namespace chrono = std::chrono;
  const auto instant = chrono::floor<chrono::milliseconds>(chrono::sys_time<Duration>(Duration(unix_ns)));
  const auto midnight = chrono::floor<chrono::days>(instant);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss time(instant - midnight);
  return Format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), time.hours().count(),
                time.minutes().count(), time.seconds().count(), time.subseconds().count());
}

}  // namespace rigwatch
