#pragma once

#include "apps/rigwatch/command_line.h"

namespace rigwatch::app {

Result<> Run(const Invocation& invocation);

}  // namespace rigwatch::app
