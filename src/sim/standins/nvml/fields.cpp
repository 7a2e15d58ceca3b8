// Many readings in one call.
#include <algorithm>
#include <array>
#include <span>

#include "sim/standins/nvml/call.h"
#include "sim/standins/nvml/clocks.h"

namespace rigwatch::sim::nvml {
namespace {

// What the scope of a request selects.
enum class Scope : std::uint8_t { kNothing, kGpuOrModule, kLink, kLinkOrSum };

struct Field {
  unsigned id;
  const char* file;
  unsigned type = kTypeUnsigned64;
  Scope scope = Scope::kNothing;
};

constexpr unsigned kAllLinks = 0xFFFFFFFF;
constexpr unsigned kLinkCountField = 91;
constexpr unsigned kMeanPowerField = 185;
constexpr unsigned kPcieTxField = 197;
constexpr unsigned kPcieRxField = 198;

constexpr auto kFields = std::to_array<Field>({
    {3, "ecc_corrected_volatile"},
    {4, "ecc_uncorrected_volatile"},
    {5, "ecc_corrected_lifetime"},
    {6, "ecc_uncorrected_lifetime"},
    {38, "nvlink_crc_flit_errors"},
    {45, "nvlink_crc_data_errors"},
    {52, "nvlink_replay_errors"},
    {59, "nvlink_recovery_errors"},
    {74, "throttled_sw_power_cap_ns"},
    {76, "throttled_sync_boost_ns"},
    {82, "temperature_memory_c", kTypeUnsigned},
    {83, "total_energy_mj"},
    {kLinkCountField, nullptr, kTypeUnsigned},
    {94, "pcie_replays", kTypeUnsigned},
    {95, "pcie_replay_rollovers", kTypeUnsigned},
    {138, "data_tx_kib", kTypeUnsigned64, Scope::kLinkOrSum},
    {139, "data_rx_kib", kTypeUnsigned64, Scope::kLinkOrSum},
    {140, "raw_tx_kib", kTypeUnsigned64, Scope::kLinkOrSum},
    {141, "raw_rx_kib", kTypeUnsigned64, Scope::kLinkOrSum},
    {142, "remapped_rows_correctable", kTypeUnsigned},
    {143, "remapped_rows_uncorrectable", kTypeUnsigned},
    {144, "remapped_rows_pending", kTypeUnsigned},
    {145, "remapped_rows_failed", kTypeUnsigned},
    {165, "active", kTypeUnsigned, Scope::kLink},
    {kMeanPowerField, "power_draw_mw", kTypeUnsigned, Scope::kGpuOrModule},
    {186, "power_instant_mw", kTypeUnsigned, Scope::kGpuOrModule},
    {190, "enforced_power_limit_mw", kTypeUnsigned, Scope::kGpuOrModule},
    {kPcieTxField, "pcie_tx_bytes", kTypeUnsigned},
    {kPcieRxField, "pcie_rx_bytes", kTypeUnsigned},
    {202, "tx_bytes", kTypeUnsigned64, Scope::kLink},
    {204, "rx_bytes", kTypeUnsigned64, Scope::kLink},
    {230, "recovery_action", kTypeUnsigned},
    {269, "throttled_sw_thermal_ns"},
    {270, "throttled_hw_thermal_ns"},
    {271, "throttled_hw_power_brake_ns"},
});

Return ReadLinks(const Folder& gpu, const Field& field, unsigned scope, std::uint64_t& value) {
  if (!gpu.Has("nvlink0")) return kNotSupported;
  if (scope != kAllLinks || field.scope == Scope::kLink) {
    const Folder link = gpu.Child("nvlink", scope);
    return link.Exists() ? link.Read(field.file, &value) : kInvalidArgument;
  }
  for (unsigned link = 0, count = gpu.CountChildren("nvlink", kMaxLinks); link < count; ++link) {
    std::uint64_t part = 0;
    if (const Return code = gpu.Child("nvlink", link).Read(field.file, &part); code != kSuccess) return code;
    value += part;
  }
  return kSuccess;
}

Return ReadField(const Folder& gpu, const Field& field, unsigned scope, std::uint64_t& value) {
  if (field.id == kLinkCountField) {
    value = gpu.CountChildren("nvlink", kMaxLinks);
    return value > 0 ? kSuccess : kNotSupported;
  }
  if (field.scope == Scope::kLink || field.scope == Scope::kLinkOrSum)
    return ReadLinks(gpu, field, scope, value);
  if (field.id == kMeanPowerField && scope == 0 && gpu.Has("power_average_mw")) {
    return gpu.Read("power_average_mw", &value);
  }
  if (field.scope == Scope::kNothing || scope == 0) return gpu.Read(field.file, &value);
  return scope == 1 ? gpu.Child("module").Read(field.file, &value) : kInvalidArgument;
}

void Fill(const Folder& gpu, FieldValue& entry) {
  entry.timestamp_us = WallClockUs();
  entry.latency_us = 0;
  const auto field = std::ranges::find(kFields, entry.field_id, &Field::id);
  std::uint64_t value = 0;
  entry.result = field == kFields.end() ? kNotSupported : ReadField(gpu, *field, entry.scope_id, value);
  if (entry.result != kSuccess) return;

  const bool counts_pcie = field->id == kPcieTxField || field->id == kPcieRxField;
  entry.value_type =
      counts_pcie && gpu.ReadOr("pcie_counter_bits", 32U) == 64 ? kTypeUnsigned64 : field->type;
  // A narrow value leaves the rest of the union as it was, which shows up a caller that ignores the type.
  if (entry.value_type == kTypeUnsigned) {
    entry.value.narrow = static_cast<unsigned>(value);
  } else {
    entry.value.wide = value;
  }
}

}  // namespace

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* values) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!values || count <= 0) return kInvalidArgument;
    for (FieldValue& entry : std::span(values, count)) Fill(folder, entry);
    return kSuccess;
  });
}

}  // namespace rigwatch::sim::nvml
