#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// OTLP. Requests are encoded once, as protobuf. JSON and smaller requests are both made from those bytes, so
// a request that was stored can later go out by any protocol and under any size limit.
namespace rigwatch::wire::otlp {

// Pinned, so that a rename in the conventions reaches users only as a deliberate change here.
inline constexpr std::string_view kSchemaUrl = "https://opentelemetry.io/schemas/1.44.0";

enum class Signal : std::uint8_t { kMetrics, kLogs };
inline constexpr std::array kSignals = {Signal::kMetrics, Signal::kLogs};

constexpr std::string_view Name(Signal signal) { return signal == Signal::kMetrics ? "metrics" : "logs"; }

// Field numbers, by message. Metrics and logs number their outer three messages alike.
// NOLINTBEGIN(performance-enum-size): protozero takes its tags as 32 bits
namespace request {
enum : std::uint32_t { kResources = 1 };
}
namespace resource_group {
enum : std::uint32_t { kResource = 1, kScopes = 2, kSchemaUrl = 3 };
}
namespace resource {
enum : std::uint32_t { kAttributes = 1 };
}
namespace scope_group {
enum : std::uint32_t { kScope = 1, kItems = 2, kSchemaUrl = 3 };
}
namespace scope {
enum : std::uint32_t { kName = 1, kVersion = 2 };
}
namespace key_value {
enum : std::uint32_t { kKey = 1, kValue = 2 };
}
namespace any_value {
enum : std::uint32_t { kString = 1, kBool = 2, kInt = 3, kDouble = 4 };
}
namespace metric {
enum : std::uint32_t { kName = 1, kDescription = 2, kUnit = 3, kGauge = 5, kSum = 7, kHistogram = 9 };
}
namespace metric_data {
enum : std::uint32_t { kPoints = 1, kTemporality = 2, kIsMonotonic = 3 };
}
namespace number_point {
enum : std::uint32_t { kStartTime = 2, kTime = 3, kAsDouble = 4, kAsInt = 6, kAttributes = 7 };
}
namespace histogram_point {
enum : std::uint32_t {
  kStartTime = 2,
  kTime = 3,
  kCount = 4,
  kSum = 5,
  kBucketCounts = 6,
  kBounds = 7,
  kAttributes = 9
};
}
namespace log_record {
enum : std::uint32_t {
  kTime = 1,
  kSeverity = 2,
  kSeverityText = 3,
  kBody = 5,
  kAttributes = 6,
  kObservedTime = 11,
  kEventName = 12
};
}
// NOLINTEND(performance-enum-size)

}  // namespace rigwatch::wire::otlp
