#include "base/version.h"

namespace rigwatch {

std::string_view Version() { return RIGWATCH_VERSION; }

}  // namespace rigwatch
