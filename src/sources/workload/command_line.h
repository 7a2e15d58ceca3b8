#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rigwatch::sources {

// What looks like a token, a key, a password or a URL's credentials becomes `***`.
std::vector<std::string> MaskArguments(std::span<const std::string> arguments);

// These take /proc/PID/cmdline, in which a NUL ends each argument, and join the arguments with spaces.
std::string JoinArguments(std::string_view arguments);
std::string JoinAndMaskArguments(std::string_view arguments);

// As much of the start of `bytes` as fits `limit_bytes` once it has been made valid UTF-8.
std::string_view CutToLength(std::string_view bytes, std::size_t limit_bytes);

}  // namespace rigwatch::sources
