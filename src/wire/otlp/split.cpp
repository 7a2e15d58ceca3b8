#include "wire/otlp/split.h"

#include <protozero/pbf_writer.hpp>

#include "base/format.h"
#include "wire/otlp/fields.h"

namespace rigwatch::wire::otlp {
namespace {

// The messages on the way from a request down to an item.
enum class Level : std::uint8_t { kRequest, kResource, kScope, kMetric, kMetricData };

bool LeadsToItems(Level level, std::uint32_t field) {
  switch (level) {
    case Level::kRequest:
      return field == request::kResources;
    case Level::kResource:
      return field == resource_group::kScopes;
    case Level::kScope:
      return field == scope_group::kItems;
    case Level::kMetric:
      return field == metric::kGauge || field == metric::kSum || field == metric::kHistogram;
    case Level::kMetricData:
      break;
  }
  return field == metric_data::kPoints;
}

// Copies a request with only the items whose index is in [begin, end), and nothing that is left empty by
// that.
class Slicer {
 public:
  Slicer(Signal signal, std::uint64_t begin, std::uint64_t end)
      : item_level_(signal == Signal::kMetrics ? Level::kMetricData : Level::kScope),
        begin_(begin),
        end_(end) {}

  Request Slice(std::string_view message, Level level = Level::kRequest) {
    Request slice;
    ForEachField(message, [&](const Field& field) {
      if (!LeadsToItems(level, field.number)) {
        slice.bytes += field.whole;
      } else if (level != item_level_) {
        const Request inner = Slice(field.bytes, static_cast<Level>(static_cast<int>(level) + 1));
        if (inner.items > 0) protozero::pbf_writer(slice.bytes).add_message(field.number, inner.bytes);
        slice.items += inner.items;
      } else if (const std::uint64_t index = next_index_++; index >= begin_ && index < end_) {
        slice.bytes += field.whole;
        ++slice.items;
      }
    });
    return slice;
  }

 private:
  Level item_level_;
  std::uint64_t begin_;
  std::uint64_t end_;
  std::uint64_t next_index_ = 0;
};

}  // namespace

Result<std::array<Request, 2>> Halve(Signal signal, const Request& request) {
  try {
    const std::uint64_t middle = request.items / 2;
    std::array halves = {Slicer(signal, 0, middle).Slice(request.bytes),
                         Slicer(signal, middle, UINT64_MAX).Slice(request.bytes)};
    if (halves[0].items == 0 || halves[1].items == 0) return Error{"one point or record alone is too large"};
    return halves;
  } catch (const protozero::exception& error) {
    return Error{Format("a stored request is not protobuf: {}", error.what())};
  }
}

}  // namespace rigwatch::wire::otlp
