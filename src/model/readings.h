#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

// Sets `list` to the counts under their names, which are the same at each call.
inline void AssignNamed(std::vector<NamedValue>& list, std::span<const std::string_view> names,
                        std::span<const std::uint64_t> counts) {
  while (list.size() < names.size()) list.push_back({std::string(names[list.size()])});
  for (std::size_t i = 0; i < names.size(); ++i) list[i].value = static_cast<std::int64_t>(counts[i]);
}

}  // namespace rigwatch
