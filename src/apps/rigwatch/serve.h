#pragma once

#include "apps/rigwatch/settings.h"

namespace rigwatch::app {

// Runs the agent until SIGTERM or SIGINT.
Result<> Serve(const Settings& settings);

}  // namespace rigwatch::app
