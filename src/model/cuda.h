#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

// Bounds that start at `first` and grow by `factor`. Each is the largest value of its bucket.
struct Scale {
  std::uint64_t first;
  std::uint64_t factor;
  std::size_t bounds;

  std::size_t BucketOf(std::uint64_t value) const {
    std::size_t bucket = 0;
    for (std::uint64_t bound = first; bucket < bounds && value > bound; bound *= factor) ++bucket;
    return bucket;
  }
  bool operator==(const Scale&) const = default;
};

inline constexpr Scale kGridThreadsScale{32, 8, 9};
inline constexpr Scale kBlockThreadsScale{32, 2, 6};
inline constexpr Scale kSharedBytesScale{256, 4, 6};
inline constexpr Scale kCopyBytesScale{64, 16, 7};
inline constexpr Scale kDurationNsScale{10'000, 10, 7};

struct Distribution {
  std::array<std::uint64_t, 10> buckets{};  // one more than its scale has bounds; the rest stay 0
  std::uint64_t sum = 0;

  std::uint64_t count() const { return std::accumulate(buckets.begin(), buckets.end(), std::uint64_t{0}); }

  void Observe(const Scale& scale, std::uint64_t value) {
    ++buckets[scale.BucketOf(value)];
    sum += value;
  }
  void Add(const Distribution& other) {
    for (std::size_t i = 0; i < buckets.size(); ++i) buckets[i] += other.buckets[i];
    sum += other.sum;
  }
  bool operator==(const Distribution&) const = default;
};

inline constexpr std::string_view kUnknownKernel = "unknown";
inline constexpr std::string_view kKernelsPastLimit = "other";

// The launches of one name.
struct CudaKernel {
  std::string name;
  Distribution grid_threads;
  Distribution block_threads;
  Distribution shared_bytes;
  Distribution duration_ns;  // from the launch to the sync that covers it
};

inline constexpr auto kCopyKindNames = std::to_array<std::string_view>(
    {"HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Unknown"});

// The occupancy model's totals.
struct Occupancy {
  std::uint64_t active_ns = 0;
  double core_seconds = 0;
  bool has_moved = false;  // its device became known late, so the totals lack the time before
};

// What one process has done on one GPU since it was first traced.
struct CudaUse {
  std::uint64_t process = 0;  // tells apart the holders of one pid
  std::uint32_t pid = 0;
  std::string name;
  std::string gpu_address;  // empty if it is not known
  std::int64_t since_unix_ns = 0;
  bool has_exited = false;

  std::vector<CudaKernel> kernels;
  std::uint64_t graph_replays = 0;
  Distribution graph_duration_ns;
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t frees = 0;
  std::array<Distribution, kCopyKindNames.size()> copied_bytes;
  std::optional<Occupancy> occupancy;
};

struct CudaGpuActivity {
  std::string gpu_address;
  Count cores;
  Count active_ns;
  bool has_unseen_process = false;  // NVML lists one from which no probe has had a call
};

struct ProbedFile {
  std::string path;  // as the first process that had it saw it
  std::uint64_t functions = 0;
};

struct CudaActivity {
  std::int64_t since_unix_ns = 0;
  std::int64_t collected_at_ns = 0;  // on the monotonic clock
  std::vector<CudaUse> uses;
  std::vector<CudaGpuActivity> gpus;
  std::vector<ProbedFile> files;
  std::uint64_t entry_hits = 0;
  std::uint64_t return_hits = 0;
  Real probe_seconds;            // that the hits have cost the traced programs, by estimate
  std::vector<NamedValue> lost;  // by cause
};

// The occupancy model's estimates for the time between two looks.
struct CudaUtilization {
  struct Share {
    std::size_t use = 0;  // in CudaActivity::uses
    double active_ratio = 0;
    double cores = 0;
  };
  struct Device {
    std::string gpu_address;
    double active_ratio = 0;
  };

  std::shared_ptr<const CudaActivity> activity;  // of the later look
  std::vector<Share> shares;
  std::vector<Device> devices;
};

}  // namespace rigwatch
