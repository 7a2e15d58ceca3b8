#pragma once

#include <string_view>

#include "base/byte_buffer.h"
#include "base/result.h"
#include "wire/otlp/protocol.h"

namespace rigwatch::wire::otlp {

// Rewrites a request from Encoder as OTLP/JSON, on one line with no newline. The view points into `out`.
Result<std::string_view> ToJson(Signal signal, std::string_view protobuf, ByteBuffer& out);

}  // namespace rigwatch::wire::otlp
