#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace rigwatch::wire::otlp {

// What a receiver that took a request says of it. All zero and empty for plain success.
struct PartialSuccess {
  std::uint64_t rejected_items = 0;
  std::string message;
};

// google.rpc.Status, which a receiver gives for a request that it did not take.
struct Status {
  std::string message;
  std::optional<Duration> retry_delay;  // from an attached RetryInfo
};

// Each gives nothing for bytes that are not such a message.
std::optional<PartialSuccess> ParseExportReply(std::string_view protobuf);
std::optional<PartialSuccess> ParseJsonExportReply(std::string_view json);
std::optional<Status> ParseStatus(std::string_view protobuf);
std::optional<Status> ParseJsonStatus(std::string_view json);

}  // namespace rigwatch::wire::otlp
