#include "net/proxy.h"

#include <algorithm>

#include "base/text.h"
#include "net/ip_address.h"

namespace rigwatch::net {
namespace {

bool IsInBlock(const IpAddress& address, std::string_view block) {
  const std::string_view first = TakeUntil(block, '/');
  const auto network = ParseIpAddress(first);
  const auto length = ParseInteger<std::uint8_t>(block);
  if (!network || !length || network->IsV4() != address.IsV4()) return false;
  const std::size_t bits = *length + (first.find(':') == std::string_view::npos ? 96 : 0);
  return bits <= 128 && address.SharesPrefix(*network, bits);
}

bool IsInDomain(std::string_view host, std::string_view domain) {
  if (domain.starts_with("*.")) domain.remove_prefix(1);
  if (domain.empty() || !host.ends_with(domain)) return false;
  host.remove_suffix(domain.size());
  return domain.starts_with('.') || host.empty() || host.ends_with('.');
}

// Takes the port and the brackets off `entry`. False if it names another port.
bool TakePort(std::string_view& entry, std::uint16_t port) {
  const std::size_t colon = entry.rfind(':');
  // The colons of a bare IPv6 address do not start a port.
  if (colon != std::string_view::npos && (colon == entry.find(':') || entry[colon - 1] == ']')) {
    const std::string_view digits = entry.substr(colon + 1);
    if (!digits.empty() && ParseInteger<std::uint16_t>(digits) != port) return false;
    entry = entry.substr(0, colon);
  }
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  return true;
}

}  // namespace

bool BypassesProxy(const HostPort& address, std::string_view no_proxy) {
  const std::string host = ToLower(address.host);
  const auto ip = ParseIpAddress(host);
  if (host == "localhost" || (ip && ip->IsLoopback())) return true;
  return std::ranges::any_of(SplitList(ToLower(no_proxy)), [&](std::string_view entry) {
    if (entry == "*") return true;
    if (entry.find('/') != std::string_view::npos) return ip && IsInBlock(*ip, entry);
    if (!TakePort(entry, address.port)) return false;
    return ip ? ip == ParseIpAddress(entry) : IsInDomain(host, entry);
  });
}

}  // namespace rigwatch::net
