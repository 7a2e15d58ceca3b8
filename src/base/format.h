#pragma once

#include <fmt/core.h>

#include <string>

namespace rigwatch {

std::string FormatErased(fmt::string_view format, fmt::format_args arguments);

// fmt::format, with fmt's heavy half compiled once, in format.cpp. For messages, not for the scrape path.
template <typename... Arguments>
std::string Format(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  return FormatErased(format, fmt::make_format_args(arguments...));
}

}  // namespace rigwatch
