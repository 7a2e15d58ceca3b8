#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace rigwatch::sources::drm {

struct PciAddress {
  std::uint32_t domain = 0;
  std::uint32_t bus = 0;
  std::uint32_t device = 0;
  std::uint32_t function = 0;

  bool operator==(const PciAddress&) const = default;
};

// From "0000:3b:00.0".
inline std::optional<PciAddress> ParsePciAddress(std::string_view text) {
  const auto domain = ParseInteger<std::uint32_t>(TakeUntil(text, ':'), 16);
  const auto bus = ParseInteger<std::uint8_t>(TakeUntil(text, ':'), 16);
  const auto device = ParseInteger<std::uint8_t>(TakeUntil(text, '.'), 16);
  const auto function = ParseInteger<std::uint8_t>(text, 16);
  if (!domain || !bus || !device || !function) return std::nullopt;
  return PciAddress{*domain, *bus, *device, *function};
}

}  // namespace rigwatch::sources::drm
