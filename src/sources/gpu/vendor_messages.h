#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/gpu/reader.h"

// What passes between the agent and the child that holds a vendor's library. The agent sends PCI addresses
// with commas; the child answers each when that GPU has been read.
namespace rigwatch::sources {

inline constexpr std::size_t kLimitVendorMessageBytes = 64 << 10;

struct VendorAnswer {
  std::string pci_address;  // empty in the child's first message, which says whether the library loaded
  std::optional<Error> failure;
  GpuReport report;
  SourceState state = SourceState::kOk;  // of the readings that should have worked
  std::string reason;
  bool has_rates_to_come = false;
  std::vector<XidEvent> xids;
};

std::string Pack(const VendorAnswer& answer);
// Nothing for bytes that Pack did not make: a library may have scribbled on its process.
std::optional<VendorAnswer> Unpack(std::string_view bytes);

}  // namespace rigwatch::sources
