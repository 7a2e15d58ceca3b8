#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/cuda.h"

namespace rigwatch {

// The stream-sync model of docs/cuda.md: a stream is busy from its first launch to the sync that covers it.
// Spans are added up as they close, so any number of them may fall between two collections.
class OccupancyModel {
 public:
  using ProcessId = std::uint64_t;
  // A GPU's number. A negative one stands for a device that is not known yet; those share their totals.
  using Device = int;

  static constexpr std::size_t kLimitStreamsPerProcess = 100;
  static constexpr std::size_t kLimitStreams = 1000;
  static constexpr std::size_t kLimitOpenLaunches = 1000;
  static constexpr std::int64_t kLongestSilenceNs = 30'000'000'000;

  struct Where {
    ProcessId process = 0;
    Device device = -1;
    std::uint64_t stream = 0;  // 0 is the device's default stream
  };

  void SetCores(Device device, Count cores) { devices_[device].cores = cores; }

  // The launch's duration goes to `durations`, which must last until End. A time that lies before the one
  // before it is taken to be that one.
  void Launch(const Where& where, std::int64_t time_ns, std::uint64_t threads, Distribution& durations);
  // It leaves open a stream that has had a launch after `covered_until_ns`.
  void Sync(const Where& where, std::int64_t time_ns, std::optional<std::int64_t> covered_until_ns = {});
  // The stream's span ends, and its launches get no duration.
  void Abandon(const Where& where, std::int64_t time_ns);
  void DropSilentStreams(std::int64_t time_ns);
  void Move(ProcessId process, Device from, Device to);
  // Its spans end, and its launches get no duration. Its totals stay until Forget.
  void End(ProcessId process, std::int64_t time_ns);
  void Forget(ProcessId process);

  // Brings the totals up to this time, and returns the time that it used.
  std::int64_t Collect(std::int64_t time_ns);

  std::optional<Occupancy> TotalsOf(ProcessId process, Device device) const;
  std::uint64_t ActiveNs(Device device) const;
  std::uint64_t refused_launches() const { return refused_launches_; }

 private:
  // The length of a union of spans.
  struct Union {
    void Open(std::int64_t time_ns);
    void Close(std::int64_t time_ns);
    std::uint64_t LengthNs(std::int64_t now_ns) const {
      return closed_ns + (open > 0 ? now_ns - since_ns : 0);
    }

    unsigned open = 0;
    std::int64_t since_ns = 0;
    std::uint64_t closed_ns = 0;
  };
  struct OpenLaunch {
    std::int64_t time_ns;
    Distribution* durations;
  };
  struct Stream {
    std::uint64_t handle = 0;
    Device device = 0;
    std::uint64_t threads = 0;  // of all its launches
    std::vector<OpenLaunch> launches;
  };
  struct Totals {
    Union active;
    double core_seconds = 0;
    bool has_moved = false;
  };
  struct Process {
    std::vector<Stream> streams;  // only those with launches
    std::map<Device, Totals> totals;
  };
  struct Gpu {
    Count cores;
    Union active;
  };

  void Advance(std::int64_t time_ns) { now_ns_ = std::max(now_ns_, time_ns); }
  void Occupy(Process& process, Device device);
  void Vacate(Process& process, Device device);
  void Book(Process& process, const Stream& stream);
  template <typename Chosen>
  void Close(Process& process, bool has_completed, Chosen is_chosen);

  std::unordered_map<ProcessId, Process> processes_;
  std::map<Device, Gpu> devices_;
  std::size_t streams_ = 0;
  std::int64_t now_ns_ = 0;
  std::int64_t collected_at_ns_ = 0;
  std::uint64_t refused_launches_ = 0;
};

// The estimates for the time from `before` to `after`. No GPU's cores are shared out more than once.
CudaUtilization UtilizationBetween(const CudaActivity& before, std::shared_ptr<const CudaActivity> after);

// One viewer's baseline, and the estimates since then.
class OccupancyTracker {
 public:
  // Null at the first look. Within 100 ms of the last one it returns the same figures.
  std::shared_ptr<const CudaUtilization> Look(const std::shared_ptr<const CudaActivity>& activity);

 private:
  std::shared_ptr<const CudaActivity> baseline_;
  std::shared_ptr<const CudaUtilization> latest_;
};

}  // namespace rigwatch
