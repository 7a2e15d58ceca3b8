// A stand-in for Level Zero's loader, with one Sysman driver behind it. Each call reads
// $RIGWATCH_SIM_NODE/state/level_zero/:
//
//   returns/<function>        the result that a call which names no GPU returns; returns/all is for every one
//   gpuN/                     from gpu0 on, without gaps, as are the numbered folders in it
//     returns/<function>      the same, for calls on this GPU and its parts
//     pci_address             0000:03:00.0
//     uuid, name, serial_number, driver_version
//     time_us                 the GPU's clock, for the counters; the machine's own if absent
//     pcie_{rx,tx}_bytes, pcie_replays
//     engineN/                type (a zes_engine_group_t), active_us
//     memoryN/                size_bytes, free_bytes, location (1, the device, if absent)
//     powerN/                 domain (a zes_power_domain_t), on_subdevice, energy_uj, limit_mw
//     frequencyN/             type (a zes_freq_domain_t), actual_mhz, request_mhz, throttle_reasons
//     temperatureN/           type (a zes_temp_sensors_t), celsius
//     fanN/                   rpm, percent
//
// A call whose file is missing returns ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, and one on a GPU whose folder has
// gone, ZE_RESULT_ERROR_DEVICE_LOST. Without the folder level_zero/ there is no driver.

#include <algorithm>
#include <atomic>
#include <chrono>

#include "sim/standins/state_folder.h"

namespace {

using rigwatch::standins::PackedPciAddress;
using rigwatch::standins::Put;
using rigwatch::standins::PutText;
using rigwatch::standins::StateFolder;
using Status = std::uint32_t;
using U8 = std::uint8_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
// As wide as the real handle, which is a pointer: the GPU's number plus 1, then 8 bits for a part's number.
using Handle = std::uintptr_t;

constexpr Status kSuccess = 0;
constexpr Status kDeviceLost = 0x7000'0001;
constexpr Status kUninitialized = 0x7800'0001;
constexpr Status kUnsupported = 0x7800'0003;
constexpr Status kInvalidArgument = 0x7800'0004;

constexpr Handle kHandlesPerGpu = 256;
constexpr Handle kDriver = 1;

std::atomic<bool> is_initialized = false;

StateFolder Library() { return StateFolder("level_zero"); }
std::string GpuName(Handle handle) {
  return "level_zero/gpu" + std::to_string((handle / kHandlesPerGpu) - 1);
}
StateFolder Gpu(Handle handle) { return StateFolder(GpuName(handle)); }
StateFolder Part(Handle handle, const char* kind) {
  return StateFolder(GpuName(handle) + "/" + kind + std::to_string(handle % kHandlesPerGpu));
}

template <typename Field>
Field Take(const void* input, std::size_t offset) {
  Field field{};
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(input) + offset, sizeof field);
  return field;
}

U64 TimeMicroseconds(Handle handle) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return Gpu(handle).Integer("time_us").value_or(now / std::chrono::microseconds(1));
}

Status Check(const char* function) {
  return is_initialized ? Library().ForcedStatus(function) : kUninitialized;
}

Status Check(const char* function, Handle handle) {
  if (!is_initialized) return kUninitialized;
  return Gpu(handle).Has("") ? Gpu(handle).ForcedStatus(function) : kDeviceLost;
}

// For a struct that begins with its type.
Status Check(const char* function, Handle handle, const void* output, U32 stype) {
  const Status status = Check(function, handle);
  return status == kSuccess && Take<U32>(output, 0) != stype ? kInvalidArgument : status;
}

Status GiveHandles(Handle first, Handle step, U32 total, U32* count, Handle* handles) {
  const bool wants_count = *count == 0 || handles == nullptr;
  *count = wants_count ? total : std::min(*count, total);
  for (U32 i = 0; !wants_count && i < *count; ++i) handles[i] = first + (i * step);
  return kSuccess;
}

Status Initialize(const char* function) {
  if (const Status forced = Library().ForcedStatus(function)) return forced;
  is_initialized = Library().Has("");
  return is_initialized ? kSuccess : kUninitialized;
}

Status ListDrivers(const char* function, U32* count, Handle* drivers) {
  if (const Status status = Check(function)) return status;
  return GiveHandles(kDriver, 1, 1, count, drivers);
}

Status ListGpus(const char* function, U32* count, Handle* gpus) {
  if (const Status status = Check(function)) return status;
  U32 total = 0;
  while (Gpu((total + 1) * kHandlesPerGpu).Has("")) ++total;
  return GiveHandles(kHandlesPerGpu, kHandlesPerGpu, total, count, gpus);
}

Status ListParts(const char* function, Handle gpu, const char* kind, U32* count, Handle* parts) {
  if (const Status status = Check(function, gpu)) return status;
  U32 total = 0;
  while (total < kHandlesPerGpu && Part(gpu + total, kind).Has("")) ++total;
  return GiveHandles(gpu, 1, total, count, parts);
}

Status GiveType(const char* function, Handle part, const char* kind, void* properties, U32 stype) {
  if (const Status status = Check(function, part, properties, stype)) return status;
  Put<U32>(properties, 16, Part(part, kind).Integer("type").value_or(0));
  return kSuccess;
}

Status GiveCounter(const char* function, Handle part, const char* kind, const char* file, void* counter) {
  if (const Status status = Check(function, part)) return status;
  const auto count = Part(part, kind).Integer(file);
  if (!count) return kUnsupported;
  Put<U64>(counter, 0, *count);
  Put<U64>(counter, 8, TimeMicroseconds(part));
  return kSuccess;
}

}  // namespace

extern "C" {

Status zesInit(U32 /*flags*/) { return Initialize(__func__); }
Status zesDriverGet(U32* count, Handle* drivers) { return ListDrivers(__func__, count, drivers); }
Status zesDeviceGet(Handle /*driver*/, U32* count, Handle* gpus) { return ListGpus(__func__, count, gpus); }

// The older way in. Only Sysman is here, so it is of no use without the variable.
Status zeInit(U32 /*flags*/) {
  return std::getenv("ZES_ENABLE_SYSMAN") != nullptr ? Initialize(__func__) : kUninitialized;
}
Status zeDriverGet(U32* count, Handle* drivers) { return ListDrivers(__func__, count, drivers); }
Status zeDeviceGet(Handle /*driver*/, U32* count, Handle* gpus) { return ListGpus(__func__, count, gpus); }

Status zesDeviceGetProperties(Handle gpu, void* properties) {
  if (const Status status = Check(__func__, gpu, properties, 0x1)) return status;
  const auto text = [&](const char* file) { return Gpu(gpu).Text(file).value_or("unknown"); };
  std::string uuid = Gpu(gpu).Text("uuid").value_or("");
  std::erase(uuid, '-');
  uuid.resize(32, '0');
  for (std::size_t i = 0; i < 16; ++i)
    Put<U8>(properties, 112 + i, std::strtoul(uuid.substr(2 * i, 2).c_str(), nullptr, 16));
  PutText(properties, 128, 256, text("name"));
  PutText(properties, 388, 64, text("serial_number"));
  PutText(properties, 580, 64, text("name"));
  PutText(properties, 708, 64, text("driver_version"));
  return kSuccess;
}

Status zesDevicePciGetProperties(Handle gpu, void* properties) {
  if (const Status status = Check(__func__, gpu, properties, 0x2)) return status;
  const U64 address = PackedPciAddress(Gpu(gpu).Text("pci_address").value_or(""));
  Put<U32>(properties, 16, address >> 16);
  Put<U32>(properties, 20, (address >> 8) & 0xff);
  Put<U32>(properties, 24, (address >> 3) & 0x1f);
  Put<U32>(properties, 28, address & 0x7);
  Put<U8>(properties, 48, Gpu(gpu).Has("pcie_rx_bytes"));
  Put<U8>(properties, 50, Gpu(gpu).Has("pcie_replays"));
  return kSuccess;
}

Status zesDevicePciGetStats(Handle gpu, void* stats) {
  if (const Status status = Check(__func__, gpu)) return status;
  const auto replays = Gpu(gpu).Integer("pcie_replays");
  const auto received = Gpu(gpu).Integer("pcie_rx_bytes");
  if (!replays && !received) return kUnsupported;
  std::memset(stats, 0, 56);
  Put<U64>(stats, 0, TimeMicroseconds(gpu));
  Put<U64>(stats, 8, replays.value_or(0));
  Put<U64>(stats, 24, received.value_or(0));
  Put<U64>(stats, 32, Gpu(gpu).Integer("pcie_tx_bytes").value_or(0));
  return kSuccess;
}

Status zesDeviceEnumEngineGroups(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "engine", count, parts);
}
Status zesEngineGetProperties(Handle engine, void* properties) {
  return GiveType(__func__, engine, "engine", properties, 0x5);
}
Status zesEngineGetActivity(Handle engine, void* stats) {
  return GiveCounter(__func__, engine, "engine", "active_us", stats);
}

Status zesDeviceEnumMemoryModules(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "memory", count, parts);
}
Status zesMemoryGetProperties(Handle memory, void* properties) {
  if (const Status status = Check(__func__, memory, properties, 0xb)) return status;
  Put<U32>(properties, 28, Part(memory, "memory").Integer("location").value_or(1));
  return kSuccess;
}
Status zesMemoryGetState(Handle memory, void* state) {
  if (const Status status = Check(__func__, memory, state, 0x1e)) return status;
  const auto size_bytes = Part(memory, "memory").Integer("size_bytes");
  if (!size_bytes) return kUnsupported;
  Put<U64>(state, 24, Part(memory, "memory").Integer("free_bytes").value_or(*size_bytes));
  Put<U64>(state, 32, *size_bytes);
  return kSuccess;
}

Status zesDeviceEnumPowerDomains(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "power", count, parts);
}
Status zesPowerGetProperties(Handle power, void* properties) {
  if (const Status status = Check(__func__, power, properties, 0xd)) return status;
  Put<U8>(properties, 16, Part(power, "power").Integer("on_subdevice").value_or(0));
  void* const extension = Take<void*>(properties, 8);
  if (extension != nullptr && Take<U32>(extension, 0) == 0x28)
    Put<U32>(extension, 16, Part(power, "power").Integer("domain").value_or(0));
  return kSuccess;
}
Status zesPowerGetEnergyCounter(Handle power, void* counter) {
  return GiveCounter(__func__, power, "power", "energy_uj", counter);
}
Status zesPowerGetLimitsExt(Handle power, U32* count, void* limits) {
  if (const Status status = Check(__func__, power)) return status;
  const auto milliwatts = Part(power, "power").Integer("limit_mw");
  if (!milliwatts) return kUnsupported;
  if (*count > 0 && limits != nullptr) {
    Put<U32>(limits, 16, 1);  // sustained
    Put<U32>(limits, 24, 2);  // in mW
    Put<U8>(limits, 29, *milliwatts != 0);
    Put<U32>(limits, 40, *milliwatts);
  }
  *count = 1;
  return kSuccess;
}

Status zesDeviceEnumFrequencyDomains(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "frequency", count, parts);
}
Status zesFrequencyGetProperties(Handle clock, void* properties) {
  return GiveType(__func__, clock, "frequency", properties, 0x9);
}
Status zesFrequencyGetState(Handle clock, void* state) {
  if (const Status status = Check(__func__, clock, state, 0x1b)) return status;
  const StateFolder folder = Part(clock, "frequency");
  Put<double>(state, 24, folder.Real("request_mhz").value_or(-1));
  Put<double>(state, 48, folder.Real("actual_mhz").value_or(-1));
  Put<U32>(state, 56, folder.Integer("throttle_reasons").value_or(0));
  return kSuccess;
}

Status zesDeviceEnumTemperatureSensors(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "temperature", count, parts);
}
Status zesTemperatureGetProperties(Handle sensor, void* properties) {
  return GiveType(__func__, sensor, "temperature", properties, 0x14);
}
Status zesTemperatureGetState(Handle sensor, double* celsius) {
  if (const Status status = Check(__func__, sensor)) return status;
  const auto value = Part(sensor, "temperature").Real("celsius");
  if (value) *celsius = *value;
  return value ? kSuccess : kUnsupported;
}

Status zesDeviceEnumFans(Handle gpu, U32* count, Handle* parts) {
  return ListParts(__func__, gpu, "fan", count, parts);
}
Status zesFanGetState(Handle fan, U32 unit, std::int32_t* speed) {
  if (const Status status = Check(__func__, fan)) return status;
  const auto value = Part(fan, "fan").Integer(unit == 0 ? "rpm" : "percent");
  if (value) *speed = static_cast<std::int32_t>(*value);
  return value ? kSuccess : kUnsupported;
}

}  // extern "C"
