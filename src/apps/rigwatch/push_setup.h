#pragma once

#include "apps/rigwatch/environment.h"
#include "apps/rigwatch/settings.h"

namespace rigwatch::app {

// Completes `settings.push` with each signal's receiver, by OpenTelemetry's rules for its variables, and
// loads the certificates. An error names the variable, flag or key at fault, and never quotes what may be a
// secret.
Result<> SetUpPush(const Environment& environment, Settings& settings);

}  // namespace rigwatch::app
