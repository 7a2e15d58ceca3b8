#include "base/name_filter.h"

#include <fnmatch.h>

#include <algorithm>

namespace rigwatch {

bool NameFilter::Allows(const std::string& name) const {
  const auto matches = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return include.empty() ? std::ranges::none_of(exclude, matches) : std::ranges::any_of(include, matches);
}

}  // namespace rigwatch
