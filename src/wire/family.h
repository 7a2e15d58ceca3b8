#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "wire/label_sets.h"
#include "wire/value.h"

namespace rigwatch::wire {

enum class Kind : std::uint8_t { kCounter, kUpDownCounter, kGauge, kHistogram, kSummary, kUntyped };

constexpr std::string_view Name(Kind kind) {
  switch (kind) {
    case Kind::kCounter:
      return "counter";
    case Kind::kUpDownCounter:
      return "updowncounter";
    case Kind::kGauge:
      return "gauge";
    case Kind::kHistogram:
      return "histogram";
    case Kind::kSummary:
      return "summary";
    case Kind::kUntyped:
      break;
  }
  return "untyped";
}

// The one place where a metric is spelled. A name with `<...>` in it is a pattern for names that the machine
// supplies. The attribute keys must outlive the table; the rest is copied.
struct Declaration {
  std::string_view name;
  Kind kind = Kind::kGauge;
  std::string_view unit;
  std::string_view help;
  std::initializer_list<std::string_view> attributes;
};

// The attributes of a point: those of its device, and those that tell the device's points apart.
struct Labels {
  Labels() = default;
  Labels(LabelSet of_device, LabelSet of_point = LabelSet::kEmpty) : device(of_device), point(of_point) {}
  auto operator<=>(const Labels&) const = default;

  LabelSet device = LabelSet::kEmpty;
  LabelSet point = LabelSet::kEmpty;
};

// For the samples of a histogram or summary that is passed on from Prometheus text.
enum class Suffix : std::uint8_t { kNone, kBucket, kSum, kCount };

constexpr std::string_view Name(Suffix suffix) {
  switch (suffix) {
    case Suffix::kBucket:
      return "_bucket";
    case Suffix::kSum:
      return "_sum";
    case Suffix::kCount:
      return "_count";
    case Suffix::kNone:
      break;
  }
  return "";
}

struct Point {
  Value value;                     // of a histogram: its index in the family's histograms
  std::int64_t start_unix_ns = 0;  // 0 for that of the resource
  std::uint32_t resource = 0;
  Labels labels;
  Suffix suffix = Suffix::kNone;
  bool is_histogram = false;
};

struct Histogram {
  std::vector<double> upper_bounds;
  std::vector<std::uint64_t> bucket_counts;  // not cumulative; one more than the bounds
  double sum = 0;
};

class Family;

// What the families of one table share while it is filled.
struct FillState {
  std::vector<Family*> filled;  // those with points, so that the others are never touched
  std::uint32_t resource = 0;
  std::size_t room_points = 0;
  std::uint64_t dropped_points = 0;
};

// One metric and its points, in the order of their resources.
class Family {
 public:
  Family(const Declaration& declaration, FillState& state);
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  void Add(Labels labels, Value value, std::int64_t start_unix_ns = 0) {
    Append({.value = value, .start_unix_ns = start_unix_ns, .resource = state_.resource, .labels = labels});
  }
  // A reading that is unknown gives no point.
  template <typename Number>
  void Add(Labels labels, const std::optional<Number>& reading, std::int64_t start_unix_ns = 0) {
    if (reading) Add(labels, Value(*reading), start_unix_ns);
  }
  void AddSuffixed(Suffix suffix, Labels labels, Value value) {
    Append({.value = value, .resource = state_.resource, .labels = labels, .suffix = suffix});
  }
  void AddHistogram(Labels labels, const Histogram& histogram, std::int64_t start_unix_ns = 0);

  void AddAttributeKeys(std::initializer_list<std::string_view> keys) {
    attributes_.insert(attributes_.end(), keys);
  }

  const std::string& name() const { return name_; }
  Kind kind() const { return kind_; }
  const std::string& unit() const { return unit_; }
  const std::string& help() const { return help_; }
  const std::vector<std::string_view>& attributes() const { return attributes_; }
  bool is_pattern() const { return name_.find('<') != std::string::npos; }

  std::span<const Point> points() const { return points_; }
  std::span<const Point> PointsOf(std::uint32_t resource) const;
  const Histogram& HistogramOf(const Point& point) const { return histograms_[point.value.AsInt64()]; }

  // Text that the Prometheus encoder derived from the declaration, kept here so that it goes with the family.
  struct CachedText {
    std::uint32_t style = 0;  // 0 until there is any
    std::string header;
    std::string sample_name;
    bool is_quoted = false;
  };
  CachedText& cached_text() const { return cached_text_; }

 private:
  friend class SeriesTable;

  void Append(const Point& point) {
    if (state_.room_points == 0) [[unlikely]] {
      ++state_.dropped_points;
      return;
    }
    --state_.room_points;
    if (points_.empty()) {
      state_.filled.push_back(this);
    } else if (!Precedes(points_.back(), point)) {
      may_have_duplicates_ = true;
    }
    points_.push_back(point);
  }
  static bool Precedes(const Point& left, const Point& right) {
    return std::tie(left.resource, left.labels, left.suffix) <
           std::tie(right.resource, right.labels, right.suffix);
  }
  void Clear();
  void DropDuplicates();

  FillState& state_;
  std::vector<Point> points_;
  // Label sets are numbered as they are made, so points nearly always come in rising order, which proves
  // them distinct at the cost of one comparison each.
  bool may_have_duplicates_ = false;
  bool is_supplied_ = false;
  std::size_t histogram_count_ = 0;
  std::vector<Histogram> histograms_;  // those past `histogram_count_` are kept for their memory
  mutable CachedText cached_text_;

  std::string name_;
  Kind kind_;
  std::string unit_;
  std::string help_;
  std::vector<std::string_view> attributes_;
};

// `reading` divided by ten to the power of `places`.
template <typename Integer>
std::optional<Value> Decimal(const std::optional<Integer>& reading, std::uint8_t places) {
  if (!reading) return std::nullopt;
  return Value::Decimal(*reading, places);
}

// `reading` multiplied by `factor`: exactly, unless that would overflow.
template <typename Integer>
std::optional<Value> Times(const std::optional<Integer>& reading, std::uint64_t factor) {
  if (!reading) return std::nullopt;
  Integer product = 0;
  if (!__builtin_mul_overflow(*reading, factor, &product)) return Value(product);
  return Value(static_cast<double>(*reading) * static_cast<double>(factor));
}

}  // namespace rigwatch::wire
