#pragma once

#include <string>
#include <string_view>

namespace rigwatch::sources {

// These take /proc/PID/cmdline, in which a NUL ends each argument, and join the arguments with spaces.
std::string JoinArguments(std::string_view arguments);
// What looks like a token, a key, a password or a URL's credentials becomes `***`.
std::string JoinAndMaskArguments(std::string_view arguments);

// As much of the start of `bytes` as fits `limit_bytes` once it has been made valid UTF-8.
std::string_view CutToLength(std::string_view bytes, std::size_t limit_bytes);

}  // namespace rigwatch::sources
