#include "model/memory.h"

namespace rigwatch {

Count UsedBytes(const Memory& memory) {
  if (!memory.total_bytes) return std::nullopt;
  Count available = memory.available_bytes;
  // Kernels before 3.14 have no MemAvailable. The slab line comes later in the file than MemAvailable
  // would, so having it shows that the file was not merely cut off.
  if (!available && !memory.lists_available && memory.free_bytes && memory.buffers_bytes &&
      CachedBytes(memory)) {
    available = *memory.free_bytes + *memory.buffers_bytes + *CachedBytes(memory);
  }
  if (!available || *available > *memory.total_bytes) return std::nullopt;
  return *memory.total_bytes - *available;
}

Count CachedBytes(const Memory& memory) {
  if (!memory.page_cache_bytes || !memory.reclaimable_slab_bytes) return std::nullopt;
  return *memory.page_cache_bytes + *memory.reclaimable_slab_bytes;
}

Real UsedRatio(const Memory& memory) {
  const Count used = UsedBytes(memory);
  if (!used || *memory.total_bytes == 0) return std::nullopt;
  return static_cast<double>(*used) / static_cast<double>(*memory.total_bytes);
}

}  // namespace rigwatch
