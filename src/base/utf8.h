#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rigwatch {

struct CodePoint {
  char32_t value = 0;
  std::size_t size_bytes = 0;  // 0 where the text does not start with well-formed UTF-8
};

CodePoint FirstCodePoint(std::string_view text);
bool IsValidUtf8(std::string_view text);

// Whether ToValidUtf8 would change `bytes`.
bool NeedsUtf8Repair(std::string_view bytes);

// Replaces each stray byte with U+FFFD and the byte's two hex digits. The bytes of a U+FFFD that was there
// already are replaced likewise, so different names stay different and their series cannot collide.
std::string ToValidUtf8(std::string_view bytes);

// For a terminal or a log: control characters and stray bytes become `\xNN`.
std::string ToPrintable(std::string_view bytes);

}  // namespace rigwatch
