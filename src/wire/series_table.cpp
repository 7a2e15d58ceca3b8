#include "wire/series_table.h"

#include <stdexcept>

#include "base/format.h"

namespace rigwatch::wire {

Family& SeriesTable::Declare(const Declaration& declaration) {
  if (by_name_.contains(declaration.name))
    throw std::logic_error(Format("{} is declared twice", declaration.name));
  Family& family = declared_.emplace_back(declaration, state_);
  by_name_.emplace(family.name(), &family);
  return family;
}

Family* SeriesTable::FindOrAdd(std::string_view name, Kind kind, std::string_view help) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    Family& family = *found->second;
    if (family.is_supplied_ && family.points().empty() && (family.kind() != kind || family.help() != help)) {
      // Its author changed it since the last filling.
      family.kind_ = kind;
      family.help_ = help;
      family.cached_text_ = {};
      ++supplied_generation_;
    }
    if (family.kind() == kind) return &family;
    ++state_.dropped_points;
    return nullptr;
  }
  supplied_.push_back(
      std::make_unique<Family>(Declaration{.name = name, .kind = kind, .help = help}, state_));
  Family* const family = supplied_.back().get();
  family->is_supplied_ = true;
  by_name_.emplace(family->name(), family);
  return family;
}

bool SeriesTable::IsTaken(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && (!found->second->is_supplied_ || !found->second->points().empty());
}

void SeriesTable::Clear() {
  // Names that the machine no longer supplies must not pile up.
  supplied_generation_ += std::erase_if(supplied_, [&](const std::unique_ptr<Family>& family) {
    const bool departed = family->points().empty();
    if (departed) by_name_.erase(family->name());
    return departed;
  });
  for (Family* family : state_.filled) family->Clear();
  state_.filled.clear();
  label_sets_.Clear();
  resources_.clear();
  state_.resource = 0;
  state_.room_points = limit_points_;
  state_.dropped_points = 0;
}

void SeriesTable::BeginResource(const Resource& resource) {
  state_.resource = static_cast<std::uint32_t>(resources_.size());
  resources_.push_back(resource);
}

std::uint64_t SeriesTable::DropDuplicates() {
  const std::uint64_t dropped_before = state_.dropped_points;
  for (Family* family : state_.filled) family->DropDuplicates();
  return state_.dropped_points - dropped_before;
}

void SeriesTable::Finish() {
  constexpr std::size_t kRoomForReportsPoints = 8;
  DropDuplicates();
  state_.room_points += kRoomForReportsPoints;
}

}  // namespace rigwatch::wire
