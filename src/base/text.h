#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace rigwatch {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsAlphanumeric(char c) { return IsDigit(c) || IsLetter(c); }
constexpr bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoringCase(std::string_view left, std::string_view right);

// Removes from `text`, and returns, what stands before the first `separator`: all of it if there is none.
std::string_view TakeUntil(std::string_view& text, char separator);

// The trimmed, non-empty items between separators.
std::vector<std::string> SplitList(std::string_view text, char separator = ',');

template <typename Range>
std::string Join(const Range& items, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined += separator;
    joined += item;
    first = false;
  }
  return joined;
}

// The whole of `text` as a number: nothing for other characters or a value out of range.
template <typename Integer>
std::optional<Integer> ParseInteger(std::string_view text, int base = 10) {
  Integer value{};
  const char* const begin = text.data();
  const auto [end, error] = std::from_chars(begin, begin + text.size(), value, base);
  if (error != std::errc() || end != begin + text.size()) return std::nullopt;
  return value;
}
// Accepts "inf" and "nan" too.
std::optional<double> ParseDouble(std::string_view text);

// The candidate that a person who typed `word` most likely meant; nothing if none is close.
std::optional<std::string> NearestWord(std::string_view word, std::span<const std::string> candidates);

// A map from strings that can be searched with a view, without allocating.
struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};
template <typename Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;

}  // namespace rigwatch
