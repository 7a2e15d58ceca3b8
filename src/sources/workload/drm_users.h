#pragma once

#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/gpu.h"
#include "sources/workload/descriptors.h"
#include "sources/workload/fdinfo.h"

namespace rigwatch::sources {

// Clients by their GPU's place in the list, and by pid.
using ClientsByGpu = std::map<std::pair<std::size_t, std::uint32_t>, GpuClient>;

// What each process has of the AMD and Intel GPUs, from DRM fdinfo.
class DrmUsers {
 public:
  explicit DrmUsers(std::string pci_directory) : pci_directory_(std::move(pci_directory)) {}

  // After the table's sweep. Sets `is_warming_up` if a later read would have utilization that this lacks.
  ClientsByGpu Read(ProcessTable& table, const Gpus& gpus, MonotonicTime now, bool& is_warming_up);
  std::size_t unreadable_processes() const { return holders_.unreadable_processes(); }

 private:
  struct Client {
    DrmClient latest;
    std::vector<std::uint32_t> pids;  // that hold it in this round
    std::vector<DrmEngine> engines_at_mark;
    std::optional<MonotonicTime> marked_at;
    std::vector<std::pair<DrmEngine, Real>> busy_ratios;  // over the window that ended at the mark
    bool is_measured = false;
  };
  using ClientKey = std::pair<std::string, std::uint64_t>;

  std::vector<std::string> DevicesLeftAlone(const Gpus& gpus) const;
  void ReadClients(ProcessTable& table, const Gpus& gpus, MonotonicTime now);
  static void Measure(Client& client, MonotonicTime now);

  std::string pci_directory_;
  DrmHolders holders_;
  std::map<ClientKey, Client> clients_;
  std::optional<MonotonicTime> read_at_;
};

}  // namespace rigwatch::sources
