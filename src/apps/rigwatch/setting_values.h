#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace rigwatch::app {

// A setting's value as the user wrote it: the items of a list, or else one.
using Words = std::vector<std::string>;

// Stores a parsed value, or passes on the reason that there is none.
template <typename Target, typename T>
Result<> Store(Target& target, Result<T> parsed) {
  if (!parsed) return parsed.error();
  target = static_cast<Target>(std::move(*parsed));
  return {};
}

// A whole number from `least` to `most`, multiplied by `unit`.
Result<std::int64_t> IntegerIn(const Words& words, std::int64_t least, std::int64_t most,
                               std::int64_t unit = 1);
Result<Duration> MillisecondsIn(const Words& words, std::int64_t least, std::int64_t most);
Result<bool> SwitchIn(const Words& words);

// The index of `word` in `choices`, whatever its letter case. The error suggests the nearest.
Result<std::size_t> Choose(std::string_view word, std::span<const std::string_view> choices);

// "; did you mean X?", or nothing if no candidate is near.
std::string Suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace rigwatch::app
