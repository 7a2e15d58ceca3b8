#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

struct MemoryField {
  std::string name;  // as in /proc/meminfo
  std::uint64_t value = 0;
  bool in_bytes = false;  // otherwise a number of pages
};

struct Memory {
  Count total_bytes;
  Count free_bytes;
  Count available_bytes;
  Count buffers_bytes;
  Count page_cache_bytes;
  Count reclaimable_slab_bytes;
  Count swap_total_bytes;
  Count swap_free_bytes;
  bool lists_available = false;     // whether the kernel has MemAvailable, even if it could not be read
  std::vector<MemoryField> fields;  // all that the kernel lists, those above included
};

// Total less available, as free(1) and psutil have it.
Count UsedBytes(const Memory& memory);
// Page cache and reclaimable slab.
Count CachedBytes(const Memory& memory);
Real UsedRatio(const Memory& memory);

}  // namespace rigwatch
