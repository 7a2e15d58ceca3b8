#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rigwatch::net {

// An IPv4 address is held in its IPv6 form, ::ffff:a.b.c.d, so that both spellings compare equal.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  bool operator==(const IpAddress&) const = default;
  bool IsV4() const;
  bool IsLoopback() const;
  bool SharesPrefix(const IpAddress& other, std::size_t bits) const;
};

// Without brackets. An IPv6 zone is ignored.
std::optional<IpAddress> ParseIpAddress(std::string_view text);

}  // namespace rigwatch::net
