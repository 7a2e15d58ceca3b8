#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include "base/shared_library.h"

namespace rigwatch::sources::drm {

// A function of a vendor's library, which the installed version may lack.
template <typename Function>
struct Symbol {
  Symbol(const SharedLibrary& library, const char* symbol_name)
      : name(symbol_name), function(library.Find<Function>(symbol_name)) {}

  const char* name;
  Function* function;
};

// A library's text, which is not trusted to end in a NUL.
template <std::size_t kSize>
std::string TextOf(const std::array<char, kSize>& text) {
  return std::string(text.begin(), std::ranges::find(text, '\0'));
}

}  // namespace rigwatch::sources::drm
