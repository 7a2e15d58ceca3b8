#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/textfiles.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitTextFamilies = 10'000;
inline constexpr std::size_t kLimitTextSamples = 100'000;

// Parses the classic Prometheus text format; a byte-order mark and CRLF line ends are tolerated.
// The error names the first bad line. Timestamps are refused, since the samples are served as current.
Result<std::vector<TextFamily>> ParseExposition(std::string_view text);

}  // namespace rigwatch::sources
