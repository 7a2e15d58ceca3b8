#pragma once

#include <string_view>

namespace rigwatch {

std::string_view Version();

}  // namespace rigwatch
