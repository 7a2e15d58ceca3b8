#include "base/base64.h"

#include <cstdint>

namespace rigwatch {
namespace {

constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string EncodeBase64(std::string_view bytes) {
  std::string text;
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const char byte : bytes) {
    bits = (bits << 8) | static_cast<unsigned char>(byte);
    for (bit_count += 8; bit_count >= 6; bit_count -= 6) text += kAlphabet[(bits >> (bit_count - 6)) & 0x3F];
  }
  if (bit_count > 0) text += kAlphabet[(bits << (6 - bit_count)) & 0x3F];
  return text.append((4 - (text.size() % 4)) % 4, '=');
}

std::optional<std::string> DecodeBase64(std::string_view text) {
  std::string bytes;
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = kAlphabet.find(c);
    if (value == std::string_view::npos) return std::nullopt;
    bits = (bits << 6) | static_cast<std::uint32_t>(value);
    for (bit_count += 6; bit_count >= 8; bit_count -= 8) bytes += static_cast<char>(bits >> (bit_count - 8));
  }
  return bytes;
}

}  // namespace rigwatch
