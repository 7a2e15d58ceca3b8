#include "base/result.h"

#include <system_error>

#include "base/format.h"

namespace rigwatch {

Error SystemError(std::string_view thing, int system_code) {
  return {Format("{}: {}", thing, std::generic_category().message(system_code)), system_code};
}

}  // namespace rigwatch
