#pragma once

#include <map>
#include <string>

#include "apps/rigwatch/settings.h"

namespace rigwatch::app {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment ReadEnvironment();

// The error names the variable.
Result<> ApplyEnvironment(const Environment& environment, Settings& settings);

}  // namespace rigwatch::app
