#pragma once

#include "sources/host/kernel_text.h"
#include "sources/source.h"

namespace rigwatch::sources {

inline constexpr std::size_t kLimitInterfaces = 4096;

// The two halves of a line of /proc/net/dev. The two lines of headings have no name.
std::optional<std::string_view> ParseInterfaceName(KernelText& text);
void ParseInterfaceCounters(KernelText& text, InterfaceCounters& counters);

std::unique_ptr<Source> MakeNetworkSource(Machine& machine);

}  // namespace rigwatch::sources
