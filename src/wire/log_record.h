#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace rigwatch::wire {

struct KeyValue {
  std::string key;
  std::variant<std::string, std::int64_t, double, bool> value;  // a text may hold any bytes
};
using KeyValues = std::vector<KeyValue>;

// With OpenTelemetry's numbers.
enum class Severity : std::uint8_t { kDebug = 5, kInfo = 9, kWarning = 13, kError = 17 };

// An event, under its exported name.
struct LogRecord {
  std::shared_ptr<const KeyValues> resource;
  std::string event_name;
  Severity severity = Severity::kInfo;
  std::int64_t time_unix_ns = 0;      // when it happened
  std::int64_t observed_unix_ns = 0;  // when it was noticed
  std::string body;                   // for display only
  KeyValues attributes;
};

}  // namespace rigwatch::wire
