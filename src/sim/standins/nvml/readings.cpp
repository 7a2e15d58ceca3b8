// Load, memory, heat, power, clocks and memory errors.
#include <algorithm>
#include <array>
#include <string>

#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {
namespace {

Return ReadCodec(const char* function, Device device, const char* name, unsigned* pct, unsigned* period_us) {
  return OnDevice(function, device, [&](const Folder& folder) {
    const Return code = folder.Read(name, pct);
    return code == kSuccess ? Give(period_us, 200'000U) : code;
  });
}

Return ReadClock(const char* function, Device device, const char* prefix, unsigned clock, unsigned* mhz) {
  return OnDevice(function, device, [&](const Folder& folder) {
    constexpr std::array kClocks = {"graphics", "sm", "memory", "video"};
    if (clock >= kClocks.size()) return kInvalidArgument;
    return folder.Read(std::string(prefix) + kClocks[clock] + "_mhz", mhz);
  });
}

Return ReadMemory(const Folder& folder, MemoryV2& memory) {
  const Return code =
      folder.ReadAll("memory_total_bytes", &memory.total_bytes, "memory_used_bytes", &memory.used_bytes);
  if (code != kSuccess) return code;
  memory.reserved_bytes = folder.ReadOr<std::uint64_t>("memory_reserved_bytes", 0);
  const std::uint64_t taken_bytes = memory.reserved_bytes + memory.used_bytes;
  memory.free_bytes =
      folder.ReadOr("memory_free_bytes", memory.total_bytes - std::min(taken_bytes, memory.total_bytes));
  return kSuccess;
}

}  // namespace

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* utilization) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!utilization) return kInvalidArgument;
    return folder.ReadAll("utilization_gpu_pct", &utilization->gpu_pct, "utilization_memory_pct",
                          &utilization->memory_pct);
  });
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* pct, unsigned* period_us) {
  return ReadCodec(__func__, device, "utilization_encoder_pct", pct, period_us);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* pct, unsigned* period_us) {
  return ReadCodec(__func__, device, "utilization_decoder_pct", pct, period_us);
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    MemoryV2 full{};
    if (const Return code = ReadMemory(folder, full); code != kSuccess) return code;
    return Give(memory, Memory{.total_bytes = full.total_bytes,
                               .free_bytes = full.free_bytes,
                               .used_bytes = full.used_bytes + full.reserved_bytes});
  });
}

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* memory) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!memory) return kInvalidArgument;
    return memory->version == kMemoryV2Version ? ReadMemory(folder, *memory) : kArgumentVersionMismatch;
  });
}

Return nvmlDeviceGetBAR1MemoryInfo(Device device, Bar1Memory* memory) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!memory) return kInvalidArgument;
    const Return code =
        folder.ReadAll("bar1_total_bytes", &memory->total_bytes, "bar1_used_bytes", &memory->used_bytes);
    if (code == kSuccess) memory->free_bytes = memory->total_bytes - memory->used_bytes;
    return code;
  });
}

Return nvmlDeviceGetTemperature(Device device, unsigned sensor, unsigned* celsius) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    return sensor == kDieSensor ? folder.Read("temperature_gpu_c", celsius) : kInvalidArgument;
  });
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* temperature) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!temperature) return kInvalidArgument;
    if (temperature->version != kTemperatureVersion) return kArgumentVersionMismatch;
    if (temperature->sensor_type != kDieSensor) return kInvalidArgument;
    return folder.Read("temperature_gpu_c", &temperature->celsius);
  });
}

Return nvmlDeviceGetClockInfo(Device device, unsigned clock, unsigned* mhz) {
  return ReadClock(__func__, device, "clock_", clock, mhz);
}

Return nvmlDeviceGetMaxClockInfo(Device device, unsigned clock, unsigned* mhz) {
  return ReadClock(__func__, device, "max_clock_", clock, mhz);
}

Return nvmlDeviceGetTotalEccErrors(Device device, unsigned kind, unsigned scope, std::uint64_t* count) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (kind > 1 || scope > 1) return kInvalidArgument;
    const std::string name = kind == 0 ? "ecc_corrected" : "ecc_uncorrected";
    return folder.Read(name + (scope == 0 ? "_volatile" : "_lifetime"), count);
  });
}

Return nvmlDeviceGetRemappedRows(Device device, unsigned* correctable, unsigned* uncorrectable,
                                 unsigned* pending, unsigned* failed) {
  return FromFiles(__func__, device, "remapped_rows_correctable", correctable, "remapped_rows_uncorrectable",
                   uncorrectable, "remapped_rows_pending", pending, "remapped_rows_failed", failed);
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* pct) {
  return FromFiles(__func__, device, "fan_speed_pct", pct);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* mw) {
  return FromFiles(__func__, device, "power_draw_mw", mw);
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, std::uint64_t* mj) {
  return FromFiles(__func__, device, "total_energy_mj", mj);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, std::uint64_t* mask) {
  return FromFiles(__func__, device, "clocks_event_reasons", mask);
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, std::uint64_t* mask) {
  return FromFiles(__func__, device, "clocks_event_reasons", mask);
}

Return nvmlDeviceGetPerformanceState(Device device, unsigned* state) {
  return FromFiles(__func__, device, "performance_state", state);
}

}  // namespace rigwatch::sim::nvml
