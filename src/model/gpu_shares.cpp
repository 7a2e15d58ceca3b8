#include "model/gpu_shares.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace rigwatch {
namespace {

template <typename Readings>
Real BusiestEngine(const Readings& readings) {
  // An empty optional is less than any number.
  return std::max({readings.busy_ratio, readings.encoder_busy_ratio, readings.decoder_busy_ratio});
}

// A partition that does not say how busy it is counts as wholly busy while it is held.
double LoadOfPartition(const GpuReport& report, const GpuPartition& partition) {
  const GpuReadings& own = partition.readings;
  const double size = own.memory_total_bytes && report.readings.memory_total_bytes
                          ? *own.memory_total_bytes / *report.readings.memory_total_bytes
                          : 1 / static_cast<double>(report.partitions.size());
  return size * std::max(own.busy_ratio, own.graphics_engine_ratio).value_or(own.processes == 0.0 ? 0 : 1);
}

// Adds `amount` to the weights of the chosen processes, in proportion to the memory that they hold.
template <typename IsChosen>
void SpreadByMemory(double amount, std::span<const GpuUse> uses, std::vector<double>& weights,
                    IsChosen is_chosen) {
  const auto bytes = [&](const GpuUse& use) {
    return is_chosen(use.client) ? std::max(use.client.memory_bytes.value_or(0), 1.0) : 0;
  };
  double total_bytes = 0;
  for (const GpuUse& use : uses) total_bytes += bytes(use);
  for (std::size_t i = 0; i < uses.size() && total_bytes > 0; ++i)
    weights[i] += amount * bytes(uses[i]) / total_bytes;
}

double Sum(const std::vector<double>& weights) {
  double sum = 0;
  for (const double weight : weights) sum += weight;
  return sum;
}

// The share of the GPU that each process kept busy.
std::vector<double> WeightsOf(const Gpu& gpu, std::span<const GpuUse> uses) {
  const GpuReport& report = gpu.report;
  std::vector<double> weights;
  weights.reserve(uses.size());
  const bool has_unmeasured =
      std::ranges::any_of(uses, [](const GpuUse& use) { return !use.client.busy_ratio; });
  for (const GpuUse& use : uses) {
    // The driver books the work of MPS clients to their server.
    const bool works_for_others = has_unmeasured && use.process->name.starts_with("nvidia-cuda-mps");
    weights.push_back(works_for_others ? 0 : BusiestEngine(use.client).value_or(0));
  }
  const double unexplained = std::max(LoadOf(report).value_or(1) - Sum(weights), 0.0);
  SpreadByMemory(unexplained, uses, weights,
                 [](const GpuClient& client) { return !client.busy_ratio && !client.partition; });
  for (std::size_t i = 0; i < report.partitions.size(); ++i) {
    SpreadByMemory(LoadOfPartition(report, report.partitions[i]), uses, weights,
                   [&](const GpuClient& client) { return client.partition == i; });
  }
  return weights;
}

bool IsAmong(const GpuUse& use, std::span<const GpuUse> uses) {
  return std::ranges::any_of(uses, [&](const GpuUse& other) {
    return other.process->pid == use.process->pid && other.process->start_ticks == use.process->start_ticks;
  });
}

void AddTo(GpuClient& sum, const GpuClient& client) {
  // A sum that lacks a term would be too low.
  const auto add = [&](Real GpuClient::* member, double most) {
    sum.*member = sum.*member && client.*member ? Real(std::min(*(sum.*member) + *(client.*member), most))
                                                : std::nullopt;
  };
  add(&GpuClient::memory_bytes, 1e18);
  for (const auto ratio :
       {&GpuClient::busy_ratio, &GpuClient::encoder_busy_ratio, &GpuClient::decoder_busy_ratio})
    add(ratio, 1);
}

}  // namespace

Real LoadOf(const GpuReport& report) {
  if (report.readings.busy_ratio) return BusiestEngine(report.readings);
  if (report.partitions.empty()) return report.readings.processes == 0.0 ? Real(0) : std::nullopt;
  double load = 0;
  for (const GpuPartition& partition : report.partitions) load += LoadOfPartition(report, partition);
  return std::min(load, 1.0);
}

std::vector<Claim> ClaimsOnGpu(const Gpu& gpu, std::span<const GpuUse> before, std::span<const GpuUse> after,
                               double interval_seconds, double steady_ratio) {
  std::vector<double> weights = WeightsOf(gpu, after);
  const double load = LoadOf(gpu.report).value_or(0);

  // What processes did before they left is nobody's that is still here. They left half way, on average.
  double departed = 0;
  const std::vector<double> old_weights = WeightsOf(gpu, before);
  for (std::size_t i = 0; i < before.size(); ++i)
    departed += IsAmong(before[i], after) ? 0 : old_weights[i] / 2;
  double total = Sum(weights) + std::max(departed, gpu.report.departed_busy_ratio);

  // What the known processes do not explain may be another's doing. NVML lists them all, but measures them
  // and the GPU over different times, so there only a wide gap counts.
  const bool lists_all = gpu.vendor == GpuVendor::kNvidia && gpu.report.readings.processes;
  total = std::max(total, lists_all ? load / 2 : load);
  // Processes that did next to nothing did not cause a burst, which came from one that no sample saw.
  constexpr double kNextToNothing = 0.05;
  const double explained = Sum(weights) <= kNextToNothing ? std::clamp(steady_ratio, 0.0, 1.0) : 1;
  if (total == 0) {
    // A GPU that is merely held draws more than a free one.
    total = 1;
    SpreadByMemory(total, after, weights, [](const GpuClient& /*client*/) { return true; });
  }

  std::vector<Claim> claims;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const double uptime_seconds = after[i].uptime_seconds.value_or(interval_seconds);
    const double presence = uptime_seconds < interval_seconds && !IsAmong(after[i], before)
                                ? uptime_seconds / interval_seconds
                                : 1;
    claims.push_back({after[i].process, weights[i] / total * presence * explained});
  }
  return claims;
}

std::vector<GpuUse> GroupUses(std::span<const GpuUse> processes, std::size_t limit_owners) {
  std::vector<GpuUse> uses;
  uses.reserve(processes.size());
  for (const OwnerKind kind : kOwnerKinds) {
    std::set<std::string> shown;
    std::map<std::tuple<std::string, std::size_t, Count>, std::size_t> places;
    for (const GpuUse& use : processes) {
      std::string key = OwnerKey(kind, *use.process);
      if (key.empty()) continue;
      if (shown.size() < limit_owners) shown.insert(key);
      if (!shown.contains(key)) key.clear();
      const auto [place, is_new] = places.try_emplace({key, use.gpu, use.client.partition}, uses.size());
      if (!is_new) {
        AddTo(uses[place->second].client, use.client);
      } else if (kind == OwnerKind::kProcess && !key.empty()) {
        uses.push_back(use);
      } else {
        uses.push_back({kind, key.empty() ? nullptr : use.process, use.gpu, use.client});
      }
    }
  }
  return uses;
}

}  // namespace rigwatch
