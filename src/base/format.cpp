#define FMT_HEADER_ONLY
#include "base/format.h"

namespace rigwatch {

std::string FormatErased(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace rigwatch
