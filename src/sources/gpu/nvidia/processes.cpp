#include "sources/gpu/nvidia/processes.h"

#include <algorithm>

namespace rigwatch::sources::nvml {
namespace {

constexpr U32 kLargestPid = 1 << 22;
constexpr U32 kLimitListEntries = 1 << 16;
constexpr int kAttempts = 3;
// The driver samples at least once a second. A look that comes sooner has no news, which is not idleness.
constexpr Duration kLongestSamplePeriod = std::chrono::milliseconds(1500);

// Asks again with more room while the list outgrows it. `items` ends as long as the answer.
template <typename Item, typename Ask>
Code FetchList(std::vector<Item>& items, U32 capacity, Ask ask) {
  Code code = kInsufficientSize;
  U32 count = 0;
  for (int attempt = 0; attempt < kAttempts && code == kInsufficientSize; ++attempt) {
    capacity = std::min(std::max(capacity, count * 2), kLimitListEntries);
    // Some drivers write larger entries than their header says.
    items.assign(capacity * 2, Item{});
    count = capacity;
    code = ask(items.data(), &count);
  }
  items.resize(code == kSuccess ? std::min(count, capacity) : 0);
  return code;
}

}  // namespace

Code ProcessReader::Fetch(Caller& call, const Function<Code(Device, U32*, ProcessInfo*)>& list,
                          Device device) {
  constexpr U32 kUsualProcesses = 16;
  return FetchList(entries_, kUsualProcesses, [&](ProcessInfo* room, U32* count) {
    return call.CallVariant(reinterpret_cast<std::uintptr_t>(device), list, device, count, room);
  });
}

Real ProcessReader::List(Caller& call, Device device, Count partition, GpuReport& gpu, Report& report) {
  Real total;
  std::uint64_t dropped = 0;
  bool has_compute_process = false;
  bool is_whole = true;
  for (const auto* const list : {&api_.compute_processes, &api_.graphics_processes, &api_.mps_processes}) {
    // MPS clients work through a server, which is a compute process. MIG has no graphics.
    if (list == &api_.mps_processes && !has_compute_process) continue;
    if (list == &api_.graphics_processes && partition) continue;
    const Code code = Fetch(call, *list, device);
    is_whole &= code == kSuccess || IsUnsupported(code);
    if (code != kSuccess) continue;
    has_compute_process |= list == &api_.compute_processes && !entries_.empty();
    total = total.value_or(0);
    for (const ProcessInfo& entry : entries_) {
      const bool is_mps_client = list == &api_.mps_processes;
      const auto listed = std::ranges::find_if(gpu.clients, [&](const GpuClient& client) {
        return client.pid == entry.pid && client.partition == partition;
      });
      if (listed != gpu.clients.end()) {
        listed->is_mps_client |= is_mps_client;
        continue;
      }
      ++*total;
      if (entry.pid == 0 || entry.pid > kLargestPid) continue;
      if (gpu.clients.size() == kLimitGpuClients) {
        ++dropped;
        continue;
      }
      constexpr U64 kMostBytes = 100'000'000'000'000;  // all ones is "not available"
      gpu.clients.push_back({.pid = entry.pid, .partition = partition, .is_mps_client = is_mps_client});
      if (entry.used_bytes <= kMostBytes)
        gpu.clients.back().memory_bytes = static_cast<double>(entry.used_bytes);
    }
  }
  report.OverLimit(dropped, "processes", kLimitGpuClients);
  return is_whole ? total : std::nullopt;
}

bool ProcessReader::TakeSamples(Caller& call, Device device, std::size_t listed) {
  constexpr U32 kDriversBuffer = 100;
  const Code code =
      FetchList(samples_, kDriversBuffer + static_cast<U32>(listed), [&](ProcessSample* room, U32* count) {
        return call.CallVariant(0, api_.process_utilization, device, room, count, newest_sample_us_);
      });
  if (code != kSuccess && code != kNotFound) return false;

  // The stamps are of the wall clock. One from the future would hide every sample until then.
  const auto now_us = static_cast<U64>(UnixNanosecondsNow() / 1000);
  std::erase_if(samples_, [&](const ProcessSample& sample) {
    return sample.pid == 0 || sample.pid > kLargestPid || sample.time_us <= newest_sample_us_ ||
           std::max({sample.sm_percent, sample.encoder_percent, sample.decoder_percent}) > 100;
  });
  const MonotonicTime now = Now();
  if (!samples_.empty() || now - sampled_at_ > kLongestSamplePeriod) uses_.clear();
  for (const ProcessSample& sample : samples_) {
    sampled_at_ = now;
    newest_sample_us_ = std::max(newest_sample_us_, sample.time_us);
    auto use = std::ranges::find(uses_, sample.pid, &Use::pid);
    if (use == uses_.end()) use = uses_.insert(use, {.pid = sample.pid});
    ++use->samples;
    use->sm_percent += sample.sm_percent;
    use->encoder_percent += sample.encoder_percent;
    use->decoder_percent += sample.decoder_percent;
  }
  newest_sample_us_ = std::min(newest_sample_us_, now_us);
  return true;
}

void ProcessReader::Measure(Caller& call, Device device, GpuReport& gpu) {
  if (gpu.clients.empty() || !TakeSamples(call, device, gpu.clients.size())) return;
  // The driver has no sample of a process that did nothing, but mostly none of an MPS client either.
  for (GpuClient& client : gpu.clients) {
    if (!client.is_mps_client) client.busy_ratio = client.encoder_busy_ratio = client.decoder_busy_ratio = 0;
  }
  for (const Use& use : uses_) {
    const double per_percent = 100 * use.samples;
    const auto client = std::ranges::find(gpu.clients, use.pid, &GpuClient::pid);
    if (client == gpu.clients.end()) {
      gpu.departed_busy_ratio +=
          std::max({use.sm_percent, use.encoder_percent, use.decoder_percent}) / per_percent;
      continue;
    }
    client->busy_ratio = use.sm_percent / per_percent;
    client->encoder_busy_ratio = use.encoder_percent / per_percent;
    client->decoder_busy_ratio = use.decoder_percent / per_percent;
  }
}

}  // namespace rigwatch::sources::nvml
