#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wire/log_record.h"
#include "wire/series_table.h"

namespace rigwatch::wire::otlp {

// An export request as protobuf.
struct Request {
  std::string bytes;
  std::uint64_t items = 0;  // data points or log records
};

class Encoder {
 public:
  explicit Encoder(std::string scope_name) : scope_name_(std::move(scope_name)) {}

  // Sums and histograms are cumulative.
  Request EncodeMetrics(const SeriesTable& table);
  Request EncodeLogs(std::span<const LogRecord> records) const;

 private:
  class MetricsWriter;

  std::string scope_name_;
  std::string label_bytes_;                 // each label set as the attributes of a number point
  std::vector<std::size_t> label_offsets_;  // where each set starts, and the last one ends
  std::size_t last_size_bytes_ = 0;
};

}  // namespace rigwatch::wire::otlp
