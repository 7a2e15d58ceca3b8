#pragma once

#include <string>
#include <string_view>

#include "model/host_identity.h"

namespace rigwatch::sources {

// From the files under `root` alone; nothing is asked of the network.
HostIdentity ReadHostIdentity(const std::string& root);

// The value of `key` in the text of /etc/os-release, or empty.
std::string OsReleaseValue(std::string_view text, std::string_view key);

}  // namespace rigwatch::sources
