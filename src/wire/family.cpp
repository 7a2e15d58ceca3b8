#include "wire/family.h"

#include <algorithm>
#include <numeric>

namespace rigwatch::wire {

Family::Family(const Declaration& declaration, FillState& state)
    : state_(state),
      name_(declaration.name),
      kind_(declaration.kind),
      unit_(declaration.unit),
      help_(declaration.help),
      attributes_(declaration.attributes) {}

void Family::AddHistogram(Labels labels, const Histogram& histogram, std::int64_t start_unix_ns) {
  if (state_.room_points != 0) {
    if (histogram_count_ == histograms_.size()) histograms_.emplace_back();
    histograms_[histogram_count_++] = histogram;
  }
  Append({.value = histogram_count_ - 1,
          .start_unix_ns = start_unix_ns,
          .resource = state_.resource,
          .labels = labels,
          .is_histogram = true});
}

std::span<const Point> Family::PointsOf(std::uint32_t resource) const {
  const auto found = std::ranges::equal_range(points_, resource, {}, &Point::resource);
  return {found.begin(), found.end()};
}

void Family::Clear() {
  points_.clear();
  histogram_count_ = 0;
  may_have_duplicates_ = false;
}

void Family::DropDuplicates() {
  if (!may_have_duplicates_) return;
  std::vector<std::size_t> order(points_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](std::size_t left, std::size_t right) { return Precedes(points_[left], points_[right]); });
  std::vector<bool> is_repeat(points_.size());
  for (std::size_t i = 1; i < order.size(); ++i)
    is_repeat[order[i]] = !Precedes(points_[order[i - 1]], points_[order[i]]);
  state_.dropped_points +=
      std::erase_if(points_, [&](const Point& point) { return is_repeat[&point - points_.data()]; });
}

}  // namespace rigwatch::wire
