#pragma once

#include <array>
#include <cstdint>

// The part of Level Zero Sysman that the agent uses.
// tests/interop/test_vendor_headers_amd_intel.py holds it to Intel's own header.
namespace rigwatch::sources::level_zero {

using Status = std::uint32_t;
using Handle = void*;

inline constexpr Status kSuccess = 0;
inline constexpr Status kDeviceLost = 0x7000'0001;
inline constexpr Status kDeviceRequiresReset = 0x7000'0006;
inline constexpr Status kDeviceInLowPowerState = 0x7000'0007;
inline constexpr Status kInsufficientPermissions = 0x7001'0000;
inline constexpr Status kNotAvailable = 0x7001'0001;
inline constexpr Status kUninitialized = 0x7800'0001;
inline constexpr Status kUnsupportedFeature = 0x7800'0003;

inline constexpr std::uint32_t kAllEngines = 0;
inline constexpr std::uint32_t kAllComputeEngines = 1;
inline constexpr std::uint32_t kAllMediaEngines = 2;
inline constexpr std::uint32_t kComputeEngine = 4;
inline constexpr std::uint32_t kRenderEngine = 5;
inline constexpr std::uint32_t kDecodeEngine = 6;
inline constexpr std::uint32_t kEncodeEngine = 7;
inline constexpr std::uint32_t kAllRenderEngines = 12;
inline constexpr std::uint32_t kCodecEngine = 14;

inline constexpr std::uint32_t kDeviceMemory = 1;
inline constexpr std::uint32_t kCardPower = 1;
inline constexpr std::uint32_t kSustainedLimit = 1;
inline constexpr std::uint32_t kLimitInMilliwatts = 2;
inline constexpr std::uint32_t kGpuFrequency = 0;
inline constexpr std::uint32_t kMemoryFrequency = 1;
inline constexpr std::uint32_t kGpuSensor = 1;
inline constexpr std::uint32_t kMemorySensor = 2;
inline constexpr std::uint32_t kFanRpm = 0;
inline constexpr std::uint32_t kFanPercent = 1;

inline constexpr std::uint32_t kMeanPowerThrottle = 1;
inline constexpr std::uint32_t kBurstPowerThrottle = 2;
inline constexpr std::uint32_t kCurrentThrottle = 4;
inline constexpr std::uint32_t kThermalThrottle = 8;
inline constexpr std::uint32_t kSupplyAlertThrottle = 16;

struct CoreProperties {
  std::uint32_t stype = 0x3;
  void* next = nullptr;
  std::array<std::uint64_t, 10> unused{};
  std::array<std::uint8_t, 16> uuid{};
  std::array<char, 256> name{};
};

struct DeviceProperties {
  std::uint32_t stype = 0x1;
  void* next = nullptr;
  CoreProperties core;
  std::uint32_t subdevices = 0;
  std::array<char, 64> serial_number{};
  std::array<char, 64> board_number{};
  std::array<char, 64> brand_name{};
  std::array<char, 64> model_name{};
  std::array<char, 64> vendor_name{};
  std::array<char, 64> driver_version{};
};

struct PciProperties {
  std::uint32_t stype = 0x2;
  void* next = nullptr;
  std::uint32_t domain = 0;
  std::uint32_t bus = 0;
  std::uint32_t device = 0;
  std::uint32_t function = 0;
  std::array<std::uint64_t, 2> speed{};
  std::uint8_t counts_bytes = 0;
  std::uint8_t counts_packets = 0;
  std::uint8_t counts_replays = 0;
};

struct PciStats {
  std::uint64_t time_us = 0;
  std::uint64_t replays = 0;
  std::uint64_t packets = 0;
  std::uint64_t received_bytes = 0;
  std::uint64_t sent_bytes = 0;
  std::array<std::uint64_t, 2> speed{};
};

struct EngineProperties {
  std::uint32_t stype = 0x5;
  void* next = nullptr;
  std::uint32_t type = 0;
  std::uint8_t on_subdevice = 0;
  std::uint32_t subdevice = 0;
};

struct EngineStats {
  std::uint64_t active = 0;
  std::uint64_t time = 0;  // in the same unit
};

struct MemoryProperties {
  std::uint32_t stype = 0xb;
  void* next = nullptr;
  std::array<std::uint32_t, 3> unused{};
  std::uint32_t location = 0;
  std::array<std::uint64_t, 2> also_unused{};
};

struct MemoryState {
  std::uint32_t stype = 0x1e;
  void* next = nullptr;
  std::uint32_t health = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t size_bytes = 0;
};

struct PowerProperties {
  std::uint32_t stype = 0xd;
  void* next = nullptr;
  std::uint8_t on_subdevice = 0;
  std::array<std::uint32_t, 5> unused{};
};

struct PowerLimit {
  std::uint32_t stype = 0x27;
  void* next = nullptr;
  std::uint32_t level = 0;
  std::uint32_t source = 0;
  std::uint32_t unit = 0;
  std::uint8_t enabled_is_locked = 0;
  std::uint8_t is_enabled = 0;
  std::array<std::uint32_t, 2> unused{};
  std::int32_t limit = 0;
};

struct PowerExtProperties {
  std::uint32_t stype = 0x28;
  void* next = nullptr;
  std::uint32_t domain = 0;
  PowerLimit* default_limit = nullptr;
};

struct EnergyCounter {
  std::uint64_t microjoules = 0;
  std::uint64_t time_us = 0;
};

struct FrequencyProperties {
  std::uint32_t stype = 0x9;
  void* next = nullptr;
  std::uint32_t type = 0;
  std::array<std::uint32_t, 3> unused{};
  std::array<double, 2> range_mhz{};
};

struct FrequencyState {
  std::uint32_t stype = 0x1b;
  void* next = nullptr;
  double volts = 0;
  double requested_mhz = 0;
  double tdp_mhz = 0;
  double efficient_mhz = 0;
  double actual_mhz = 0;  // negative if unknown
  std::uint32_t throttle_reasons = 0;
};

struct TemperatureProperties {
  std::uint32_t stype = 0x14;
  void* next = nullptr;
  std::uint32_t type = 0;
  std::array<std::uint32_t, 2> unused{};
  std::array<std::uint64_t, 2> also_unused{};
};

using Init = Status(std::uint32_t flags);
using GetDrivers = Status(std::uint32_t* count, Handle* drivers);
using Enumerate = Status(Handle parent, std::uint32_t* count, Handle* children);
template <typename Output>
using Get = Status(Handle, Output*);
using GetPowerLimits = Status(Handle, std::uint32_t* count, PowerLimit* limits);
using GetFanState = Status(Handle, std::uint32_t unit, std::int32_t* speed);

}  // namespace rigwatch::sources::level_zero
