#pragma once

#include <map>
#include <string>

#include "model/host_identity.h"

namespace rigwatch::metrics::otel {

using ResourceAttributes = std::map<std::string, std::string>;

// The agent's resource. What `given` has beats what was detected, and an empty value there removes the
// attribute.
ResourceAttributes DescribeResource(const HostIdentity& host, const ResourceAttributes& given);

}  // namespace rigwatch::metrics::otel
