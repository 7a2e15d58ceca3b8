#include "wire/otlp/encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "base/utf8.h"
#include "base/version.h"
#include "wire/otlp/protocol.h"

namespace rigwatch::wire::otlp {
namespace {

using protozero::pbf_writer;

constexpr std::int32_t kCumulative = 2;

void AddText(pbf_writer& message, std::uint32_t field, std::string_view text) {
  message.add_string(field, text.data(), text.size());
}

void AddLabel(pbf_writer& message, std::uint32_t field, const Label& label) {
  pbf_writer pair(message, field);
  AddText(pair, key_value::kKey, label.key);
  pbf_writer value(pair, key_value::kValue);
  if (label.is_integer) {
    value.add_int64(any_value::kInt, *ParseInteger<std::int64_t>(label.text));
  } else {
    AddText(value, any_value::kString, label.text);
  }
}

void AddKeyValues(pbf_writer& message, std::uint32_t field, const KeyValues& attributes) {
  for (const KeyValue& attribute : attributes) {
    pbf_writer pair(message, field);
    AddText(pair, key_value::kKey, ToValidUtf8(attribute.key));
    pbf_writer value(pair, key_value::kValue);
    if (const auto* const text = std::get_if<std::string>(&attribute.value))
      AddText(value, any_value::kString, ToValidUtf8(*text));
    if (const auto* const integer = std::get_if<std::int64_t>(&attribute.value))
      value.add_int64(any_value::kInt, *integer);
    if (const auto* const real = std::get_if<double>(&attribute.value))
      value.add_double(any_value::kDouble, *real);
    if (const auto* const flag = std::get_if<bool>(&attribute.value)) value.add_bool(any_value::kBool, *flag);
  }
}

// Writes one resource with one scope. The two functions add the resource's attributes and the scope's items.
template <typename AddAttributes, typename AddItems>
void AddResourceGroup(pbf_writer& request, std::string_view scope_name, AddAttributes add_attributes,
                      AddItems add_items) {
  pbf_writer group(request, request::kResources);
  {
    pbf_writer resource(group, resource_group::kResource);
    add_attributes(resource);
  }
  {
    pbf_writer items(group, resource_group::kScopes);
    {
      pbf_writer scope(items, scope_group::kScope);
      AddText(scope, scope::kName, scope_name);
      AddText(scope, scope::kVersion, Version());
    }
    add_items(items);
    AddText(items, scope_group::kSchemaUrl, kSchemaUrl);
  }
  AddText(group, resource_group::kSchemaUrl, kSchemaUrl);
}

std::string_view SeverityText(Severity severity) {
  switch (severity) {
    case Severity::kDebug:
      return "DEBUG";
    case Severity::kWarning:
      return "WARN";
    case Severity::kError:
      return "ERROR";
    case Severity::kInfo:
      break;
  }
  return "INFO";
}

void AddLogRecord(pbf_writer& items, const LogRecord& record) {
  pbf_writer message(items, scope_group::kItems);
  message.add_fixed64(log_record::kTime, record.time_unix_ns);
  message.add_fixed64(log_record::kObservedTime, record.observed_unix_ns);
  message.add_enum(log_record::kSeverity, static_cast<std::int32_t>(record.severity));
  AddText(message, log_record::kSeverityText, SeverityText(record.severity));
  {
    pbf_writer body(message, log_record::kBody);
    AddText(body, any_value::kString, ToValidUtf8(record.body));
  }
  AddKeyValues(message, log_record::kAttributes, record.attributes);
  AddText(message, log_record::kEventName, record.event_name);
}

// The times and the value of a number point, which are all of fixed width.
class FixedFields {
 public:
  void Add(std::uint32_t field, std::uint64_t bits) {
    static_assert(std::endian::native == std::endian::little);
    bytes_[size_] =
        static_cast<char>((field << 3) | static_cast<std::uint32_t>(protozero::pbf_wire_type::fixed64));
    std::memcpy(&bytes_[size_ + 1], &bits, sizeof bits);
    size_ += 1 + sizeof bits;
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 27> bytes_;
  std::size_t size_ = 0;
};

}  // namespace

// Writes the metrics of one resource.
class Encoder::MetricsWriter {
 public:
  MetricsWriter(const Encoder& encoder, const SeriesTable& table, const Resource& resource)
      : encoder_(encoder), table_(table), resource_(resource) {}

  void AddFamily(pbf_writer& items, const Family& family, std::span<const Point> points) const {
    if (points.empty()) return;
    const bool is_passed_on = family.kind() == Kind::kSummary ||
                              (family.kind() == Kind::kHistogram && !points.front().is_histogram);
    if (!is_passed_on) {
      AddMetric(items, family, family.kind(), Suffix::kNone, points);
      return;
    }
    // These came as separate samples in Prometheus text, and stay the series that they were.
    for (const Suffix suffix : {Suffix::kNone, Suffix::kBucket, Suffix::kSum, Suffix::kCount}) {
      if (std::ranges::count(points, suffix, &Point::suffix) > 0)
        AddMetric(items, family, Kind::kGauge, suffix, points);
    }
  }

 private:
  void AddMetric(pbf_writer& items, const Family& family, Kind kind, Suffix suffix,
                 std::span<const Point> points) const {
    pbf_writer message(items, scope_group::kItems);
    message.add_bytes_vectored(metric::kName, family.name(), Name(suffix));
    if (!family.help().empty()) AddText(message, metric::kDescription, family.help());
    if (!family.unit().empty()) AddText(message, metric::kUnit, family.unit());

    const bool is_sum = kind == Kind::kCounter || kind == Kind::kUpDownCounter;
    const std::uint32_t field_if_no_sum = kind == Kind::kHistogram ? metric::kHistogram : metric::kGauge;
    pbf_writer data(message, is_sum ? metric::kSum : field_if_no_sum);
    for (const Point& point : points) {
      if (point.is_histogram) {
        AddHistogramPoint(data, point, family.HistogramOf(point));
      } else if (point.suffix == suffix) {
        AddNumberPoint(data, point, is_sum);
      }
    }
    if (is_sum || kind == Kind::kHistogram) data.add_enum(metric_data::kTemporality, kCumulative);
    if (kind == Kind::kCounter) data.add_bool(metric_data::kIsMonotonic, true);
  }

  // 0 if unknown. A wall clock that was set back must not make a point end before it starts.
  std::int64_t StartOf(const Point& point) const {
    return std::min(point.start_unix_ns != 0 ? point.start_unix_ns : resource_.start_unix_ns,
                    resource_.time_unix_ns);
  }

  std::string_view Rendered(LabelSet set) const {
    const auto index = static_cast<std::size_t>(set);
    const std::vector<std::size_t>& offsets = encoder_.label_offsets_;
    return {encoder_.label_bytes_.data() + offsets[index], offsets[index + 1] - offsets[index]};
  }

  void AddNumberPoint(pbf_writer& data, const Point& point, bool has_start) const {
    FixedFields fields;
    if (has_start && StartOf(point) != 0) fields.Add(number_point::kStartTime, StartOf(point));
    fields.Add(number_point::kTime, resource_.time_unix_ns);
    if (point.value.IsInt64()) {
      fields.Add(number_point::kAsInt, point.value.AsInt64());
    } else {
      fields.Add(number_point::kAsDouble, std::bit_cast<std::uint64_t>(point.value.AsDouble()));
    }
    data.add_bytes_vectored(metric_data::kPoints, Rendered(point.labels.device), Rendered(point.labels.point),
                            fields.view());
  }

  void AddHistogramPoint(pbf_writer& data, const Point& point, const Histogram& histogram) const {
    pbf_writer message(data, metric_data::kPoints);
    for (const LabelSet set : {point.labels.device, point.labels.point}) {
      table_.label_sets().ForEach(
          set, [&](const Label& label) { AddLabel(message, histogram_point::kAttributes, label); });
    }
    const std::vector<std::uint64_t>& counts = histogram.bucket_counts;
    if (StartOf(point) != 0) message.add_fixed64(histogram_point::kStartTime, StartOf(point));
    message.add_fixed64(histogram_point::kTime, resource_.time_unix_ns);
    message.add_fixed64(histogram_point::kCount,
                        std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
    message.add_double(histogram_point::kSum, histogram.sum);
    message.add_packed_fixed64(histogram_point::kBucketCounts, counts.begin(), counts.end());
    message.add_packed_double(histogram_point::kBounds, histogram.upper_bounds.begin(),
                              histogram.upper_bounds.end());
  }

  const Encoder& encoder_;
  const SeriesTable& table_;
  const Resource& resource_;
};

Request Encoder::EncodeMetrics(const SeriesTable& table) {
  const LabelSets& sets = table.label_sets();
  label_bytes_.clear();
  label_offsets_.assign(1, 0);
  pbf_writer labels(label_bytes_);
  for (std::uint32_t index = 0; index < sets.size(); ++index) {
    sets.ForEach(LabelSet{index},
                 [&](const Label& label) { AddLabel(labels, number_point::kAttributes, label); });
    label_offsets_.push_back(label_bytes_.size());
  }

  constexpr std::size_t kSlackBytes = 256;
  Request result;
  result.bytes.reserve(last_size_bytes_ + kSlackBytes);
  pbf_writer request(result.bytes);
  for (std::uint32_t index = 0; index < table.resources().size(); ++index) {
    const Resource& resource = table.resources()[index];
    const MetricsWriter writer(*this, table, resource);
    AddResourceGroup(
        request, scope_name_,
        [&](pbf_writer& message) {
          sets.ForEach(resource.attributes,
                       [&](const Label& label) { AddLabel(message, resource::kAttributes, label); });
        },
        [&](pbf_writer& items) {
          table.ForEachFamily([&](const Family& family) {
            const std::span<const Point> points = family.PointsOf(index);
            writer.AddFamily(items, family, points);
            result.items += points.size();
          });
        });
  }
  last_size_bytes_ = result.bytes.size();
  return result;
}

Request Encoder::EncodeLogs(std::span<const LogRecord> records) const {
  Request result{.items = records.size()};
  pbf_writer request(result.bytes);
  // Only neighbours share a group, which keeps the records in order.
  while (!records.empty()) {
    const auto& resource = records.front().resource;
    const auto run = records.first(
        std::ranges::find_if(records, [&](const LogRecord& record) { return record.resource != resource; }) -
        records.begin());
    AddResourceGroup(
        request, scope_name_,
        [&](pbf_writer& message) {
          if (resource) AddKeyValues(message, resource::kAttributes, *resource);
        },
        [&](pbf_writer& items) {
          for (const LogRecord& record : run) AddLogRecord(items, record);
        });
    records = records.subspan(run.size());
  }
  return result;
}

}  // namespace rigwatch::wire::otlp
