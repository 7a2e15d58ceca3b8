#include "wire/otlp/json.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "base/format.h"
#include "wire/otlp/fields.h"
#include "wire/value.h"

namespace rigwatch::wire::otlp {
namespace {

enum class Form : std::uint8_t {
  kText,
  kBool,
  kEnum,
  kSigned,
  kUnsigned,
  kDouble,
  kPackedUnsigned,
  kPackedDoubles,
  kMessage,
  kMessages
};

struct Member {
  std::uint32_t number;
  std::string_view key;
  Form form;
  const Member* members = nullptr;  // of a message
  std::size_t member_count = 0;
};

template <std::size_t kCount>
constexpr Member Nested(std::uint32_t number, std::string_view key, Form form,
                        const std::array<Member, kCount>& members) {
  return {number, key, form, members.data(), kCount};
}

// The messages as far as Encoder writes them.
using enum Form;

constexpr auto kAnyValue = std::to_array<Member>({
    {any_value::kString, "stringValue", kText},
    {any_value::kBool, "boolValue", kBool},
    {any_value::kInt, "intValue", kSigned},
    {any_value::kDouble, "doubleValue", kDouble},
});
constexpr auto kKeyValue = std::to_array<Member>(
    {{key_value::kKey, "key", kText}, Nested(key_value::kValue, "value", kMessage, kAnyValue)});

constexpr Member Attributes(std::uint32_t number) {
  return Nested(number, "attributes", kMessages, kKeyValue);
}

constexpr auto kNumberPoint = std::to_array<Member>({
    Attributes(number_point::kAttributes),
    {number_point::kStartTime, "startTimeUnixNano", kUnsigned},
    {number_point::kTime, "timeUnixNano", kUnsigned},
    {number_point::kAsDouble, "asDouble", kDouble},
    {number_point::kAsInt, "asInt", kSigned},
});
constexpr auto kHistogramPoint = std::to_array<Member>({
    Attributes(histogram_point::kAttributes),
    {histogram_point::kStartTime, "startTimeUnixNano", kUnsigned},
    {histogram_point::kTime, "timeUnixNano", kUnsigned},
    {histogram_point::kCount, "count", kUnsigned},
    {histogram_point::kSum, "sum", kDouble},
    {histogram_point::kBucketCounts, "bucketCounts", kPackedUnsigned},
    {histogram_point::kBounds, "explicitBounds", kPackedDoubles},
});

template <const auto& kPoint>
constexpr auto kMetricData = std::to_array<Member>({
    Nested(metric_data::kPoints, "dataPoints", kMessages, kPoint),
    {metric_data::kTemporality, "aggregationTemporality", kEnum},
    {metric_data::kIsMonotonic, "isMonotonic", kBool},
});
constexpr auto kMetric = std::to_array<Member>({
    {metric::kName, "name", kText},
    {metric::kDescription, "description", kText},
    {metric::kUnit, "unit", kText},
    Nested(metric::kGauge, "gauge", kMessage, kMetricData<kNumberPoint>),
    Nested(metric::kSum, "sum", kMessage, kMetricData<kNumberPoint>),
    Nested(metric::kHistogram, "histogram", kMessage, kMetricData<kHistogramPoint>),
});
constexpr auto kLogRecord = std::to_array<Member>({
    {log_record::kTime, "timeUnixNano", kUnsigned},
    {log_record::kObservedTime, "observedTimeUnixNano", kUnsigned},
    {log_record::kSeverity, "severityNumber", kEnum},
    {log_record::kSeverityText, "severityText", kText},
    Nested(log_record::kBody, "body", kMessage, kAnyValue),
    Attributes(log_record::kAttributes),
    {log_record::kEventName, "eventName", kText},
});
constexpr auto kScope =
    std::to_array<Member>({{scope::kName, "name", kText}, {scope::kVersion, "version", kText}});
constexpr std::array kResource = {Attributes(resource::kAttributes)};

constexpr std::array<Member, 3> ScopeGroup(Member items) {
  return {Nested(scope_group::kScope, "scope", kMessage, kScope), items,
          Member{scope_group::kSchemaUrl, "schemaUrl", kText}};
}
constexpr std::array<Member, 3> ResourceGroup(std::string_view key, const std::array<Member, 3>& scopes) {
  return {Nested(resource_group::kResource, "resource", kMessage, kResource),
          Nested(resource_group::kScopes, key, kMessages, scopes),
          Member{resource_group::kSchemaUrl, "schemaUrl", kText}};
}
constexpr auto kScopeMetrics = ScopeGroup(Nested(scope_group::kItems, "metrics", kMessages, kMetric));
constexpr auto kScopeLogs = ScopeGroup(Nested(scope_group::kItems, "logRecords", kMessages, kLogRecord));
constexpr auto kResourceMetrics = ResourceGroup("scopeMetrics", kScopeMetrics);
constexpr auto kResourceLogs = ResourceGroup("scopeLogs", kScopeLogs);
constexpr std::array kMetricsRequest = {
    Nested(request::kResources, "resourceMetrics", kMessages, kResourceMetrics)};
constexpr std::array kLogsRequest = {Nested(request::kResources, "resourceLogs", kMessages, kResourceLogs)};

class Writer {
 public:
  explicit Writer(ByteBuffer& out) : out_(out) {}

  // Encoder writes the items of a list side by side, so one pass will do.
  void WriteMessage(std::string_view bytes, std::span<const Member> members) {
    const Member* last = nullptr;
    out_.Append('{');
    ForEachField(bytes, [&](const Field& field) {
      const auto member = std::ranges::find(members, field.number, &Member::number);
      if (member == members.end()) return;
      if (last == &*member && member->form == kMessages) {
        out_.Append(',');
      } else {
        if (last != nullptr) out_.Append(last->form == kMessages ? "]," : ",");
        out_.Append('"');
        out_.Append(member->key);
        out_.Append(member->form == kMessages ? "\":[" : "\":");
      }
      last = &*member;
      WriteValue(*member, field);
    });
    out_.Append(last != nullptr && last->form == kMessages ? "]}" : "}");
  }

 private:
  void WriteValue(const Member& member, const Field& field) {
    switch (member.form) {
      case kText:
        WriteText(field.bytes);
        break;
      case kBool:
        out_.Append(field.bits != 0 ? "true" : "false");
        break;
      case kEnum:
        WriteNumber(field.bits);
        break;
      case kSigned:
        WriteQuoted(static_cast<std::int64_t>(field.bits));
        break;
      case kUnsigned:
        WriteQuoted(field.bits);
        break;
      case kDouble:
        WriteDouble(std::bit_cast<double>(field.bits));
        break;
      case kPackedUnsigned:
        WritePacked(kUnsigned, field.bytes);
        break;
      case kPackedDoubles:
        WritePacked(kDouble, field.bytes);
        break;
      case kMessage:
      case kMessages:
        WriteMessage(field.bytes, {member.members, member.member_count});
        break;
    }
  }

  void WritePacked(Form form, std::string_view bytes) {
    out_.Append('[');
    Field item;
    for (std::size_t offset = 0; offset + sizeof item.bits <= bytes.size(); offset += sizeof item.bits) {
      if (offset != 0) out_.Append(',');
      std::memcpy(&item.bits, &bytes[offset], sizeof item.bits);
      WriteValue({.form = form}, item);
    }
    out_.Append(']');
  }

  void WriteNumber(Value value) { out_.Commit(value.WriteText(out_.Reserve(Value::kLongestTextBytes))); }

  // A JSON number cannot be trusted with 64 bits.
  void WriteQuoted(Value value) {
    out_.Append('"');
    WriteNumber(value);
    out_.Append('"');
  }

  void WriteDouble(double number) {
    if (std::isfinite(number)) {
      WriteNumber(number);
    } else if (std::isnan(number)) {
      WriteText("NaN");
    } else {
      WriteText(number > 0 ? "Infinity" : "-Infinity");
    }
  }

  void WriteText(std::string_view text) {
    const auto needs_escape = [](char c) {
      return c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20;
    };
    out_.Append('"');
    while (true) {
      const auto plain_bytes =
          static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
      out_.Append(text.substr(0, plain_bytes));
      if (plain_bytes == text.size()) break;
      out_.Append(Format("\\u{:04x}", static_cast<int>(text[plain_bytes])));
      text.remove_prefix(plain_bytes + 1);
    }
    out_.Append('"');
  }

  ByteBuffer& out_;
};

}  // namespace

Result<std::string_view> ToJson(Signal signal, std::string_view protobuf, ByteBuffer& out) {
  out.Clear();
  try {
    Writer(out).WriteMessage(protobuf, signal == Signal::kMetrics ? kMetricsRequest : kLogsRequest);
  } catch (const protozero::exception& error) {
    return Error{Format("a stored request is not protobuf: {}", error.what())};
  }
  return out.view();
}

}  // namespace rigwatch::wire::otlp
