#pragma once

#include <array>

#include "base/result.h"
#include "wire/otlp/encoder.h"
#include "wire/otlp/protocol.h"

namespace rigwatch::wire::otlp {

// The first and the second half of a request's points or records, in order. Each half repeats the resource,
// scope and metric that its items belong to. Fails for fewer than two items.
Result<std::array<Request, 2>> Halve(Signal signal, const Request& request);

}  // namespace rigwatch::wire::otlp
