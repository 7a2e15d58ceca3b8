#pragma once

#include <string>

#include "apps/rigwatch/settings.h"

namespace rigwatch::app {

// Applies a TOML file. The error has a line for each mistake, with the file, line and key.
Result<> ApplyConfigFile(const std::string& path, Settings& settings);

}  // namespace rigwatch::app
