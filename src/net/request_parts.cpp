#include "net/request_parts.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace rigwatch::net {
namespace {

std::string Base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  unsigned bits = 0;
  int count = 0;
  for (const char byte : bytes) {
    bits = (bits << 8) | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) text += kDigits[(bits >> (count - 6)) & 63];
  }
  if (count > 0) text += kDigits[(bits << (6 - count)) & 63];
  while (text.size() % 4 != 0) text += '=';
  return text;
}

std::string BasicCredentials(const std::string& user_info) {
  const bool has_password = user_info.find(':') != std::string::npos;
  return Format("Basic {}", Base64(has_password ? user_info : user_info + ':'));
}

}  // namespace

std::string TunnelAuthority(const Url& url) {
  std::string_view host = url.address.host;
  return ToString(HostPort{std::string(TakeUntil(host, '%')), url.address.port});
}

std::string Authority(const Url& url) {
  std::string authority = TunnelAuthority(url);
  if (url.address.port == (url.is_tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  return authority;
}

std::string OriginTarget(const Url& url) {
  return url.target.starts_with('/') ? url.target : Format("/{}", url.target);
}

std::vector<HttpHeader> FixedHeaders(const ClientOptions& options) {
  std::vector<HttpHeader> headers = options.headers;
  const bool is_authorized = std::ranges::any_of(
      headers, [](const HttpHeader& header) { return EqualsIgnoringCase(header.name, "Authorization"); });
  if (!is_authorized && !options.url.user_info.empty()) {
    headers.push_back({"Authorization", BasicCredentials(options.url.user_info)});
  }
  return headers;
}

std::string ProxyAuthorizationLine(const Url& proxy) {
  if (proxy.user_info.empty()) return {};
  return Format("Proxy-Authorization: {}\r\n", BasicCredentials(proxy.user_info));
}

}  // namespace rigwatch::net
