#include "sources/workload/kfd.h"

#include <algorithm>

#include "base/files.h"
#include "base/format.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources {
namespace {

std::optional<std::size_t> GpuOfNode(std::string_view properties, const Gpus& gpus) {
  std::uint32_t domain = 0;
  std::optional<std::uint32_t> location;
  while (!properties.empty()) {
    std::string_view value = TakeUntil(properties, '\n');
    const std::string_view key = TakeUntil(value, ' ');
    if (key == "domain") domain = ParseInteger<std::uint32_t>(value).value_or(0);
    if (key == "location_id") location = ParseInteger<std::uint32_t>(value);
  }
  if (!location) return std::nullopt;
  // A partition has its number where the PCI function would be.
  for (const std::uint32_t function : {*location & 7, 0U}) {
    const std::string address =
        Format("{:04x}:{:02x}:{:02x}.{}", domain, *location >> 8, (*location >> 3) & 31, function);
    const auto gpu = std::ranges::find(gpus.devices, address, &Gpu::pci_address);
    if (gpu != gpus.devices.end()) return gpu - gpus.devices.begin();
  }
  return std::nullopt;
}

// The name of each GPU's file in a process's folder, and the GPU's place in the list.
std::vector<std::pair<std::string, std::size_t>> MemoryFiles(const std::string& nodes_directory,
                                                             const Gpus& gpus) {
  std::vector<std::pair<std::string, std::size_t>> files;
  const auto nodes = ListDirectory(nodes_directory);
  for (const std::string& node : nodes ? *nodes : std::vector<std::string>()) {
    const auto id = ReadIntegerAttribute(Format("{}/{}/gpu_id", nodes_directory, node));
    if (!id || *id == 0) continue;  // a CPU
    const auto properties = ReadAttribute(Format("{}/{}/properties", nodes_directory, node));
    if (const auto gpu = properties ? GpuOfNode(*properties, gpus) : std::nullopt)
      files.emplace_back(Format("vram_{}", *id), *gpu);
  }
  return files;
}

}  // namespace

ClientsByGpu ReadKfdUsers(const std::string& directory, const Gpus& gpus) {
  ClientsByGpu users;
  const auto processes = ListDirectory(directory + "/proc");
  if (!processes || processes->empty()) return users;
  const auto files = MemoryFiles(directory + "/topology/nodes", gpus);
  for (const std::string& name : *processes) {
    const auto pid = ParseInteger<std::uint32_t>(name);
    for (const auto& [file, gpu] : files) {
      // A process has a file for each GPU that it can see.
      const auto bytes = ReadIntegerAttribute(Format("{}/proc/{}/{}", directory, name, file));
      if (!pid || !bytes || *bytes <= 0) continue;
      GpuClient& client = users[{gpu, *pid}];
      client.pid = *pid;
      client.memory_bytes = client.memory_bytes.value_or(0) + static_cast<double>(*bytes);
    }
  }
  return users;
}

}  // namespace rigwatch::sources
