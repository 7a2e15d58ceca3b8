#pragma once

#include <string>
#include <vector>

namespace rigwatch {

// Chooses names by shell patterns, in which `*` matches `/` too.
// A non-empty `include` decides alone; otherwise a name passes unless `exclude` matches it.
struct NameFilter {
  std::vector<std::string> include;
  std::vector<std::string> exclude;

  bool Allows(const std::string& name) const;
};

}  // namespace rigwatch
