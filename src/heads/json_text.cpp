#include "heads/json_text.h"

#include <array>
#include <boost/json/serialize.hpp>
#include <charconv>
#include <cmath>

#include "base/utf8.h"

namespace rigwatch::heads {
namespace {

namespace json = boost::json;

// Boost.JSON would write 12.5 as 1.25E1, and infinity as a word that is not JSON.
void AppendDouble(double number, std::string& out) {
  if (!std::isfinite(number)) {
    out += "null";
    return;
  }
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void Append(const json::value& value, std::string& out) {
  const char* separator = "";
  if (const json::object* const object = value.if_object()) {
    out += '{';
    for (const json::key_value_pair& member : *object) {
      out.append(std::exchange(separator, ",")).append(json::serialize(member.key())).append(":");
      Append(member.value(), out);
    }
    out += '}';
  } else if (const json::array* const array = value.if_array()) {
    out += '[';
    for (const json::value& item : *array) Append(item, out += std::exchange(separator, ","));
    out += ']';
  } else if (value.is_double()) {
    AppendDouble(value.get_double(), out);
  } else {
    out += json::serialize(value);
  }
}

}  // namespace

json::value JsonText(std::string_view bytes) { return json::string(ToValidUtf8(bytes)); }

std::string ToJsonLine(const json::value& value) {
  std::string line;
  Append(value, line);
  return line + '\n';
}

}  // namespace rigwatch::heads
