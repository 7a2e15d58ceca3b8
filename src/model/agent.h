#pragma once

#include <cstdint>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

// The agent's own process.
struct AgentProcess {
  Count user_us;
  Count system_us;
  Count resident_bytes;
  Count virtual_bytes;
  Count heap_bytes;
  Count threads;
  Count open_descriptors;
  Count descriptor_limit;
  Count usable_cpus;
};

// What the agent's other parts have counted since it started.
struct AgentCounters {
  std::int64_t started_unix_ns = 0;
  std::vector<NamedValue> refused_requests;  // by reason; empty where nothing is served
};

}  // namespace rigwatch
