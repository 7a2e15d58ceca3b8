#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

struct InterfaceCounters {
  Count received_bytes;
  Count received_packets;
  Count receive_errors;
  Count receive_drops;
  Count receive_fifo_errors;
  Count receive_frame_errors;
  Count received_compressed;
  Count received_multicast;
  Count received_without_handler;
  Count transmitted_bytes;
  Count transmitted_packets;
  Count transmit_errors;
  Count transmit_drops;
  Count transmit_fifo_errors;
  Count transmit_collisions;
  Count transmit_carrier_errors;
  Count transmitted_compressed;
};

struct Interface {
  std::string name;
  InterfaceCounters counters;
  std::int64_t counting_since_unix_ns = 0;
};

inline bool IsLoopback(const Interface& interface) {
  return interface.name == "lo" || interface.name == "lo0";
}

// The state and settings of an interface.
struct Link {
  std::string name;
  std::optional<std::string> address;
  std::optional<std::string> broadcast;
  std::optional<std::string> duplex;
  std::optional<std::string> alias;
  std::optional<std::string> operational_state;
  Level address_assign_type;
  Level carrier;
  Level carrier_changes;
  Level carrier_ups;
  Level carrier_downs;
  Level device_id;
  Level dormant;
  Level flags;
  Level index;
  Level parent_index;
  Level link_mode;
  Level mtu_bytes;
  Level name_assign_type;
  Level group;
  Level speed_megabits_per_second;
  Level transmit_queue_packets;
  Level hardware_type;
};

struct Links {
  std::int64_t observed_unix_ns = 0;
  std::vector<Link> links;
};

}  // namespace rigwatch
