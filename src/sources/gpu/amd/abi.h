#pragma once

#include <array>
#include <cstdint>

// The part of libamd_smi that the agent uses, as of version 26 (ROCm 7.0).
// tests/interop/test_vendor_headers_amd_intel.py holds it to AMD's own declarations.
namespace rigwatch::sources::amdsmi {

using Status = std::uint32_t;
using Processor = void*;

inline constexpr Status kSuccess = 0;
inline constexpr Status kNotSupported = 2;
inline constexpr Status kNotYetImplemented = 3;
inline constexpr Status kNoPermission = 10;
inline constexpr Status kBusy = 30;
inline constexpr Status kNotFound = 31;
inline constexpr Status kNotInitialized = 32;
inline constexpr Status kDriverNotLoaded = 34;
inline constexpr Status kNoData = 40;
inline constexpr Status kUnexpectedData = 43;

inline constexpr std::uint64_t kInitGpus = 2;
inline constexpr std::uint32_t kEdgeSensor = 0;
inline constexpr std::uint32_t kHotspotSensor = 1;
inline constexpr std::uint32_t kVramSensor = 2;
inline constexpr std::uint32_t kCurrentTemperature = 0;
inline constexpr std::uint32_t kVramMemory = 0;
inline constexpr std::uint32_t kXgmiLink = 2;
inline constexpr std::uint32_t kXgmiLinkBefore26 = 1;
inline constexpr std::uint32_t kUnknownLink = 4;

// Before 26 the first field was called the year, and a fourth followed. It is the soname's number in both.
struct Version {
  std::uint32_t major;
  std::uint32_t minor;
  std::uint32_t release;
  const char* build;
};

struct EngineUsage {
  std::uint32_t graphics_percent;
  std::uint32_t memory_percent;
  std::uint32_t media_percent;
  std::array<std::uint32_t, 13> reserved;
};

struct ErrorCount {
  std::uint64_t correctable;
  std::uint64_t uncorrectable;
  std::uint64_t deferred;
  std::array<std::uint64_t, 5> reserved;
};

struct Link {
  std::uint64_t bdf;
  std::uint32_t bit_rate;
  std::uint32_t max_bandwidth;
  std::uint32_t type;
  std::uint64_t read_kibibytes;
  std::uint64_t written_kibibytes;
  std::array<std::uint64_t, 2> reserved;
};

struct LinkMetrics {
  std::uint32_t count;
  std::array<Link, 64> links;
  std::array<std::uint64_t, 7> reserved;
};

// Of these two only the first field has stayed in place from one version to the next.
struct AsicInfo {
  std::array<char, 256> market_name;
};
struct DriverInfo {
  std::array<char, 256> version;
};

using Init = Status(std::uint64_t flags);
using GetLibVersion = Status(Version*);
using GetProcessorHandleFromBdf = Status(std::uint64_t bdf, Processor*);
using GetGpuDeviceUuid = Status(Processor, std::uint32_t* length, char* uuid);
using GetGpuAsicInfo = Status(Processor, AsicInfo*);
using GetGpuDriverInfo = Status(Processor, DriverInfo*);
using GetGpuActivity = Status(Processor, EngineUsage*);
using GetGpuMemory = Status(Processor, std::uint32_t memory, std::uint64_t* bytes);
using GetTempMetric = Status(Processor, std::uint32_t sensor, std::uint32_t metric, std::int64_t* celsius);
using GetEnergyCount = Status(Processor, std::uint64_t* steps, float* step_microjoules, std::uint64_t* time);
using GetGpuPciReplayCounter = Status(Processor, std::uint64_t*);
using GetGpuTotalEccCount = Status(Processor, ErrorCount*);
using GetLinkMetrics = Status(Processor, LinkMetrics*);

}  // namespace rigwatch::sources::amdsmi
