#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "wire/family.h"
#include "wire/label_sets.h"

namespace rigwatch::wire {

// What a group of points describes: one node, or a facility.
struct Resource {
  LabelSet attributes = LabelSet::kEmpty;
  // Prometheus text has no resources, so these labels go on each series to tell the resources apart.
  LabelSet identifying_labels = LabelSet::kEmpty;
  std::int64_t time_unix_ns = 0;
  std::int64_t start_unix_ns = 0;  // of the counters that state no start of their own; 0 if unknown
};

enum class Naming : std::uint8_t {
  kOpenTelemetry,  // translated for Prometheus
  kPrometheus,     // already as they must appear
};

// The series sink. A vocabulary fills it in any order; encoders read it by family or by resource.
// Its memory is reused from one filling to the next, and no series is in it twice.
class SeriesTable {
 public:
  static constexpr std::size_t kLimitPoints = 500'000;

  explicit SeriesTable(Naming naming, std::size_t limit_points = kLimitPoints)
      : naming_(naming), limit_points_(limit_points) {}
  SeriesTable(const SeriesTable&) = delete;
  SeriesTable& operator=(const SeriesTable&) = delete;

  // The reference holds for the life of the table.
  Family& Declare(const Declaration& declaration);

  Family& Declared(std::string_view name) { return *by_name_.at(name); }

  // The family for a name that the machine supplied, which holds until the next Clear.
  // Null, and counted as a drop, if that name is taken by another kind of metric.
  Family* FindOrAdd(std::string_view name, Kind kind, std::string_view help);

  // Changes whenever a family that FindOrAdd gave out goes or changes, so that callers can keep them until
  // then.
  std::uint64_t supplied_generation() const { return supplied_generation_; }

  // Whether a family of this name is declared or has points.
  bool IsTaken(std::string_view name) const;

  void Clear();
  void BeginResource(const Resource& resource);
  LabelSet Intern(std::span<const Attribute> attributes) { return label_sets_.Intern(attributes); }
  LabelSet Intern(std::initializer_list<Attribute> attributes) { return Intern(std::span(attributes)); }

  // Drops the later of any two points of one series, and returns how many it did.
  std::uint64_t DropDuplicates();
  // Drops duplicates, and makes room for a few that report on the filling.
  void Finish();
  std::uint64_t dropped_points() const { return state_.dropped_points; }

  Naming naming() const { return naming_; }
  const LabelSets& label_sets() const { return label_sets_; }
  std::span<const Resource> resources() const { return resources_; }
  const std::deque<Family>& declared() const { return declared_; }

  // Visits the families that have points, in the order of their first.
  template <typename Visitor>
  void ForEachFamily(Visitor visit) const {
    for (const Family* family : state_.filled) visit(*family);
  }

 private:
  Naming naming_;
  std::size_t limit_points_;
  FillState state_;
  LabelSets label_sets_;
  std::vector<Resource> resources_;
  std::deque<Family> declared_;
  std::vector<std::unique_ptr<Family>> supplied_;
  std::uint64_t supplied_generation_ = 0;
  std::unordered_map<std::string_view, Family*> by_name_;
};

}  // namespace rigwatch::wire
