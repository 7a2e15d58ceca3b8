#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rigwatch::net {

struct HostPort {
  std::string host;  // an IPv6 address has no brackets here; empty means every interface
  std::uint16_t port = 0;
};

// `HOST:PORT`, `[IPV6]:PORT` or `:PORT`.
Result<HostPort> ParseHostPort(std::string_view text);

std::string ToString(const HostPort& address);

}  // namespace rigwatch::net
