#include "wire/otlp/replies.h"

#include <algorithm>
#include <boost/json/parse.hpp>

#include "base/text.h"
#include "wire/otlp/fields.h"

namespace rigwatch::wire::otlp {
namespace {

namespace json = boost::json;

// The last field of that number, or one with no bits and no bytes.
Field Find(std::string_view message, std::uint32_t number) {
  Field found;
  ForEachField(message, [&](const Field& field) {
    if (field.number == number) found = field;
  });
  return found;
}

std::uint64_t NotNegative(std::uint64_t bits) {
  return std::max<std::int64_t>(static_cast<std::int64_t>(bits), 0);
}

// A google.protobuf.Duration, cut to a length that cannot overflow.
Duration ParseDelay(std::string_view message) {
  constexpr std::uint64_t kLongestSeconds = 1'000'000;
  return std::chrono::seconds(std::min(NotNegative(Find(message, 1).bits), kLongestSeconds)) +
         Duration(std::min<std::uint64_t>(NotNegative(Find(message, 2).bits), kNanosecondsPerSecond));
}

// Parsed JSON takes many times the memory of its text, and no honest reply is long.
std::optional<json::object> ParseObject(std::string_view text) {
  constexpr std::size_t kLimitBytes = 64 << 10;
  if (text.size() > kLimitBytes) return std::nullopt;
  json::error_code error;
  json::value value = json::parse(text, error);
  if (error || !value.is_object()) return std::nullopt;
  return std::move(value.get_object());
}

std::string TextOf(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : "";
}

}  // namespace

std::optional<PartialSuccess> ParseExportReply(std::string_view protobuf) {
  constexpr std::uint32_t kPartialSuccess = 1;
  constexpr std::uint32_t kRejected = 1;
  constexpr std::uint32_t kErrorMessage = 2;
  try {
    const std::string_view partial = Find(protobuf, kPartialSuccess).bytes;
    return PartialSuccess{NotNegative(Find(partial, kRejected).bits),
                          std::string(Find(partial, kErrorMessage).bytes)};
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::optional<PartialSuccess> ParseJsonExportReply(std::string_view json) {
  auto reply = ParseObject(json);
  if (!reply) return std::nullopt;
  json::object* const partial = (*reply)["partialSuccess"].if_object();
  if (partial == nullptr) return PartialSuccess();
  PartialSuccess result{.message = TextOf((*partial)["errorMessage"])};
  for (const std::string_view key : {"rejectedDataPoints", "rejectedLogRecords"}) {
    const json::value& count = (*partial)[key];
    if (count.is_int64()) result.rejected_items = NotNegative(count.get_int64());
    if (count.is_string()) result.rejected_items = ParseInteger<std::uint64_t>(TextOf(count)).value_or(0);
  }
  return result;
}

std::optional<Status> ParseStatus(std::string_view protobuf) {
  constexpr std::uint32_t kMessage = 2;
  constexpr std::uint32_t kDetails = 3;
  constexpr std::uint32_t kTypeUrl = 1;
  constexpr std::uint32_t kPacked = 2;
  constexpr std::uint32_t kRetryDelay = 1;
  try {
    Status status{.message = std::string(Find(protobuf, kMessage).bytes)};
    ForEachField(protobuf, [&](const Field& detail) {
      if (detail.number != kDetails || !Find(detail.bytes, kTypeUrl).bytes.ends_with("/google.rpc.RetryInfo"))
        return;
      status.retry_delay = ParseDelay(Find(Find(detail.bytes, kPacked).bytes, kRetryDelay).bytes);
    });
    return status;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::optional<Status> ParseJsonStatus(std::string_view json) {
  auto status = ParseObject(json);
  if (!status) return std::nullopt;
  return Status{.message = TextOf((*status)["message"])};
}

}  // namespace rigwatch::wire::otlp
