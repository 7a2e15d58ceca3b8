#include "sources/gpu/vendor_messages.h"

#include <cstring>
#include <type_traits>

#include "model/gpu_rules.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitListItems = kLimitGpuClients;

template <typename T, typename Wanted>
concept Is = std::is_same_v<std::remove_const_t<T>, Wanted>;

// One list of members serves both directions.
template <typename Archive, typename T>
void Members(Archive& archive, T& value) {
  if constexpr (Is<T, VendorAnswer>) {
    archive(value.pci_address, value.failure, value.report, value.state, value.reason,
            value.has_rates_to_come, value.xids);
  } else if constexpr (Is<T, Error>) {
    archive(value.message, value.system_code);
  } else if constexpr (Is<T, XidEvent>) {
    archive(value.pci_address, value.code, value.unix_ns);
  } else if constexpr (Is<T, GpuReport>) {
    archive(value.id, value.name, value.serial_number, value.driver_version, value.compute_partition_mode,
            value.memory_partition_mode, value.index, value.device_minor, value.mig_is_enabled,
            value.readings, value.partitions, value.clients, value.departed_busy_ratio);
  } else if constexpr (Is<T, GpuClient>) {
    archive(value.pid, value.partition, value.memory_bytes, value.busy_ratio, value.encoder_busy_ratio,
            value.decoder_busy_ratio, value.is_mps_client);
  } else if constexpr (Is<T, GpuPartition>) {
    archive(value.id, value.name, value.profile, value.number, value.readings);
  } else {
    static_assert(Is<T, GpuReadings>);
    for (const GpuField& field : kGpuFields) archive(value.*field.member);
    for (auto& throttle : value.throttles) archive(throttle.is_active, throttle.total_seconds);
    archive(value.pcie_bytes_are_estimated);
  }
}

struct Packer {
  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Is<T, std::string>) {
      Put(static_cast<std::uint32_t>(value.size()));
      bytes += value;
    } else if constexpr (requires { value.has_value(); }) {
      Put(value.has_value());
      if (value.has_value()) Put(*value);
    } else if constexpr (requires { value.size(); }) {
      Put(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) Put(item);
    } else {
      Members(*this, value);
    }
  }

  std::string bytes;
};

struct Unpacker {
  template <typename... T>
  void operator()(T&... values) {
    (Take(values), ...);
  }

  std::string_view TakeBytes(std::size_t count) {
    is_sound = is_sound && count <= rest.size();
    const std::string_view taken = rest.substr(0, is_sound ? count : 0);
    rest.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T Next() {
    T value{};
    Take(value);
    return value;
  }

  template <typename T>
  void Take(T& value) {
    if constexpr (Is<T, bool>) {
      value = Next<std::uint8_t>() != 0;
    } else if constexpr (std::is_scalar_v<T>) {
      if (const std::string_view bytes = TakeBytes(sizeof value); is_sound)
        std::memcpy(&value, bytes.data(), sizeof value);
    } else if constexpr (Is<T, std::string>) {
      value = TakeBytes(Next<std::uint32_t>());
    } else if constexpr (requires { value.has_value(); }) {
      if (Next<bool>()) Take(value.emplace());
    } else if constexpr (requires { value.size(); }) {
      const auto count = Next<std::uint32_t>();
      is_sound = is_sound && count <= kLimitListItems;
      for (std::uint32_t i = 0; i < count && is_sound; ++i) Take(value.emplace_back());
    } else {
      Members(*this, value);
    }
  }

  std::string_view rest;
  bool is_sound = true;
};

}  // namespace

std::string Pack(const VendorAnswer& answer) {
  Packer packer;
  packer.bytes.reserve(1024);
  packer(answer);
  return std::move(packer.bytes);
}

std::optional<VendorAnswer> Unpack(std::string_view bytes) {
  Unpacker unpacker{bytes};
  VendorAnswer answer;
  unpacker(answer);
  if (!unpacker.is_sound || !unpacker.rest.empty() || answer.state > SourceState::kStuck) return std::nullopt;
  for (const GpuClient& client : answer.report.clients) {
    if (client.partition >= answer.report.partitions.size()) return std::nullopt;
  }
  return answer;
}

}  // namespace rigwatch::sources
