#pragma once

#include "apps/rigwatch/command_line.h"

namespace rigwatch::app {

// Returns the exit code.
Result<int> Run(const Invocation& invocation);

}  // namespace rigwatch::app
