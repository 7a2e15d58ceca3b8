#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>

namespace rigwatch::heads {

// A JSON string from any bytes.
boost::json::value JsonText(std::string_view bytes);

// Strict JSON on one line, with a newline. Numbers are as short as they can be, and null if not finite.
std::string ToJsonLine(const boost::json::value& value);

}  // namespace rigwatch::heads
