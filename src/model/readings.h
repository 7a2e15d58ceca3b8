#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rigwatch {

// A reading that was not measured is empty, never 0.
using Count = std::optional<std::uint64_t>;
using Level = std::optional<std::int64_t>;
using Real = std::optional<double>;

// One entry of an open-ended kernel table, under the kernel's own name.
struct NamedValue {
  std::string name;
  std::int64_t value = 0;
};

}  // namespace rigwatch
