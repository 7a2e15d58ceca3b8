#pragma once

#include <string>
#include <vector>

#include "net/client.h"

namespace rigwatch::net {

// `host:port` as it stands in a request, where an IPv6 zone has no meaning.
std::string TunnelAuthority(const Url& url);
// The same without a default port, which some virtual hosts do not expect.
std::string Authority(const Url& url);

// The path and the query, starting with `/`.
std::string OriginTarget(const Url& url);

// The caller's headers, and the credentials in the URL.
std::vector<HttpHeader> FixedHeaders(const ClientOptions& options);

// A whole line, or nothing for a proxy without credentials.
std::string ProxyAuthorizationLine(const Url& proxy);

}  // namespace rigwatch::net
