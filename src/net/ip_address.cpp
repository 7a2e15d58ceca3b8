#include "net/ip_address.h"

#include <arpa/inet.h>

#include <string>

#include "base/text.h"

namespace rigwatch::net {
namespace {

constexpr IpAddress kV4Prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}};
constexpr IpAddress kV6Loopback{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
constexpr std::size_t kV4Offset = 12;

}  // namespace

bool IpAddress::IsV4() const { return SharesPrefix(kV4Prefix, kV4Offset * 8); }

bool IpAddress::IsLoopback() const { return IsV4() ? bytes[kV4Offset] == 127 : *this == kV6Loopback; }

bool IpAddress::SharesPrefix(const IpAddress& other, std::size_t bits) const {
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (((bytes[bit / 8] ^ other.bytes[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::optional<IpAddress> ParseIpAddress(std::string_view text) {
  IpAddress address = kV4Prefix;
  const int parsed =
      text.find(':') == std::string_view::npos
          ? ::inet_pton(AF_INET, std::string(text).c_str(), &address.bytes[kV4Offset])
          : ::inet_pton(AF_INET6, std::string(TakeUntil(text, '%')).c_str(), address.bytes.data());
  if (parsed != 1) return std::nullopt;
  return address;
}

}  // namespace rigwatch::net
