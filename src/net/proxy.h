#pragma once

#include <string_view>

#include "net/address.h"

namespace rigwatch::net {

// Reads `no_proxy` as Go does, and so as the Collector and Kubernetes do. It is a list of `*`, CIDR blocks,
// IP addresses and domains, the last two with an optional port. A domain covers its subdomains, and itself
// unless it starts with `.` or `*.`. An entry that makes no sense matches nothing.
// `localhost` and loopback addresses always bypass the proxy.
bool BypassesProxy(const HostPort& address, std::string_view no_proxy);

}  // namespace rigwatch::net
