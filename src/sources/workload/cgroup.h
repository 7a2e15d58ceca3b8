#pragma once

#include <string_view>

#include "model/process.h"

namespace rigwatch::sources {

// The ids in /proc/PID/cgroup, of either version. Components are recognised wherever they stand, since the
// prefix depends on the site and on the reader's cgroup namespace.
Owner ParseCgroups(std::string_view text);

}  // namespace rigwatch::sources
