#include "net/request_parts.h"

#include <algorithm>

#include "base/base64.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::net {
namespace {

std::string BasicCredentials(const std::string& user_info) {
  const bool has_password = user_info.find(':') != std::string::npos;
  return Format("Basic {}", EncodeBase64(has_password ? user_info : user_info + ':'));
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
