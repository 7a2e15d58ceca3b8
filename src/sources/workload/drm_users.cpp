#include "sources/workload/drm_users.h"

#include <algorithm>

#include "base/files.h"
#include "base/format.h"
#include "model/utilization.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitClients = 16'384;

// A child that inherited a descriptor is not its user, and neither is the service that passed one on.
const ProcessTable::Entry* UserAmong(const std::vector<std::uint32_t>& pids, const ProcessTable& table) {
  const ProcessTable::Entry* user = nullptr;
  for (const std::uint32_t pid : pids) {
    const ProcessTable::Entry* const entry = table.Find(pid);
    if (entry == nullptr || (entry->parent_pid > 1 && std::ranges::count(pids, entry->parent_pid) > 0))
      continue;
    if (user == nullptr || entry->start_ticks > user->start_ticks) user = entry;
  }
  return user;
}

}  // namespace

// Reading the fdinfo of an xe client wakes its GPU.
std::vector<std::string> DrmUsers::DevicesLeftAlone(const Gpus& gpus) const {
  std::vector<std::string> names;
  for (const Gpu& gpu : gpus.devices) {
    if (!gpu.is_left_alone && gpu.is_answering) continue;
    if (const auto own = ListDirectory(Format("{}/{}/drm", pci_directory_, gpu.pci_address)))
      names.insert(names.end(), own->begin(), own->end());
  }
  return names;
}

void DrmUsers::Measure(Client& client, MonotonicTime now) {
  if (client.marked_at && now - *client.marked_at < kUtilizationWindow) return;
  client.busy_ratios.clear();
  client.is_measured = client.marked_at.has_value();
  for (DrmEngine& engine : client.latest.engines) {
    if (!client.marked_at) break;
    // amdgpu leaves out an engine until it has been used.
    const auto before = std::ranges::find(client.engines_at_mark, engine.name, &DrmEngine::name);
    const Real ratio = BusyRatioBetween(before == client.engines_at_mark.end() ? DrmEngine() : *before,
                                        engine, Seconds(now - *client.marked_at));
    client.busy_ratios.emplace_back(engine, ratio);
    client.is_measured &= ratio.has_value();
  }
  client.engines_at_mark = client.latest.engines;
  client.marked_at = now;
}

void DrmUsers::ReadClients(ProcessTable& table, const Gpus& gpus, MonotonicTime now) {
  const std::vector<std::string> left_alone = DevicesLeftAlone(gpus);
  std::map<ClientKey, std::vector<std::uint32_t>> last_pids;
  for (auto& [key, client] : clients_) last_pids[key] = std::exchange(client.pids, {});
  for (const auto& [pid, holder] : holders_.holders()) {
    for (const Descriptor& descriptor : holder.descriptors) {
      if (std::ranges::count(left_alone, descriptor.device) > 0) continue;
      const auto text = table.ReadFileOf(pid, "fdinfo/" + std::to_string(descriptor.number));
      auto parsed = text ? ParseDrmFdinfo(*text) : std::nullopt;
      if (!parsed) continue;
      const ClientKey key(parsed->pci_address, parsed->id);
      if (clients_.size() == kLimitClients && !clients_.contains(key)) continue;
      const auto [place, is_new] = clients_.try_emplace(key);
      Client& client = place->second;
      client.pids.push_back(pid);
      if (client.pids.size() > 1) continue;
      // The client of a process that has started since the last read counts from 0.
      if (is_new && table.IsNew(*table.Find(pid))) client.marked_at = read_at_;
      client.latest = std::move(*parsed);
      Measure(client, now);
    }
  }
  // What is held of a GPU that sleeps is still held.
  for (auto& [key, client] : clients_) {
    const auto gpu = std::ranges::find(gpus.devices, key.first, &Gpu::pci_address);
    if (!client.pids.empty() || gpu == gpus.devices.end() || !gpu->is_left_alone) continue;
    client.pids = last_pids[key];
    std::erase_if(client.pids, [&](std::uint32_t pid) { return !holders_.holders().contains(pid); });
    client.is_measured = false;
  }
  std::erase_if(clients_, [](const auto& item) { return item.second.pids.empty(); });
}

ClientsByGpu DrmUsers::Read(ProcessTable& table, const Gpus& gpus, MonotonicTime now, bool& is_warming_up) {
  holders_.Update(table, now);
  ReadClients(table, gpus, now);
  is_warming_up |= !std::exchange(read_at_, now) && !clients_.empty();

  ClientsByGpu users;
  std::map<std::tuple<std::size_t, std::uint32_t, std::string_view>, double> engine_sums;
  for (const auto& [key, client] : clients_) {
    const auto gpu = std::ranges::find(gpus.devices, key.first, &Gpu::pci_address);
    const ProcessTable::Entry* const user = UserAmong(client.pids, table);
    if (gpu == gpus.devices.end() || gpu->vendor == GpuVendor::kNvidia || user == nullptr) continue;
    const auto place = static_cast<std::size_t>(gpu - gpus.devices.begin());
    GpuClient& sum = users[{place, user->pid}];
    sum.pid = user->pid;
    if (client.latest.memory_bytes)
      sum.memory_bytes = sum.memory_bytes.value_or(0) + static_cast<double>(*client.latest.memory_bytes);
    if (!client.is_measured) continue;
    const std::array tasks = {&sum.busy_ratio, &sum.encoder_busy_ratio, &sum.decoder_busy_ratio};
    if (gpu->vendor == GpuVendor::kAmd) {
      for (Real* const task : tasks) *task = task->value_or(0);
    }
    for (const auto& [engine, ratio] : client.busy_ratios) {
      const double engine_sum = engine_sums[{place, user->pid, engine.name}] += *ratio;
      Real& task = *tasks[static_cast<std::size_t>(engine.task)];
      task = std::clamp(engine_sum, task.value_or(0), 1.0);
    }
  }
  return users;
}

}  // namespace rigwatch::sources
