#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rigwatch {

std::string EncodeBase64(std::string_view bytes);

// The padding may be left off, as gRPC does.
std::optional<std::string> DecodeBase64(std::string_view text);

}  // namespace rigwatch
