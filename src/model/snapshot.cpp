#include "model/snapshot.h"

#include <algorithm>

namespace rigwatch {

bool HasMachineReadings(const Snapshot& snapshot) {
  SourceSet sources = snapshot.sources;
  if (sources != SourceSet{SourceId::kSelf}) sources.Remove(SourceId::kSelf);
  return std::ranges::any_of(
      kAllSourceIds, [&](SourceId id) { return sources.Has(id) && snapshot.status(id).gave_readings; });
}

}  // namespace rigwatch
