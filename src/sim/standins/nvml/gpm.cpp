// GPM: activity between two samples.
#include <algorithm>
#include <array>
#include <span>

#include "sim/standins/nvml/call.h"
#include "sim/standins/nvml/clocks.h"

namespace rigwatch::sim::nvml {
namespace {

struct Metric {
  unsigned id;
  const char* file;
  const char* unit = "%";
};

constexpr auto kMetrics = std::to_array<Metric>({
    {1, "graphics_pct"},
    {2, "sm_pct"},
    {3, "sm_occupancy_pct"},
    {4, "integer_pct"},
    {5, "tensor_pct"},
    {10, "dram_pct"},
    {11, "fp64_pct"},
    {12, "fp32_pct"},
    {13, "fp16_pct"},
    {20, "pcie_tx_mib_per_s", "MiB/s"},
    {21, "pcie_rx_mib_per_s", "MiB/s"},
    {60, "nvlink_rx_mib_per_s", "MiB/s"},
    {61, "nvlink_tx_mib_per_s", "MiB/s"},
});

constexpr std::int64_t kRefreshNs = 100'000'000;

}  // namespace

struct OpaqueGpmSample {
  Device source = nullptr;  // Null until the sample is taken.
  std::int64_t taken_ns = 0;
  std::array<Return, kMetrics.size()> results{};
  std::array<double, kMetrics.size()> values{};
};

namespace {

Return TakeSample(Address address, GpmSample sample) {
  if (!sample) return kInvalidArgument;
  const Folder gpm = FolderOf(address).Child("gpm");
  if (!gpm.Exists()) return kNotSupported;
  sample->source = HandleOf(address);
  sample->taken_ns = NowNs(CLOCK_MONOTONIC);
  for (std::size_t i = 0; i < kMetrics.size(); ++i)
    sample->results[i] = gpm.Read(kMetrics[i].file, &sample->values[i]);
  return kSuccess;
}

void Fill(const OpaqueGpmSample& sample, GpmMetric& entry) {
  const std::size_t i = std::ranges::find(kMetrics, entry.metric_id, &Metric::id) - kMetrics.begin();
  if (i == kMetrics.size()) {
    entry.result = kNotSupported;
    return;
  }
  entry = {entry.metric_id,  sample.results[i], sample.values[i],
           kMetrics[i].file, kMetrics[i].file,  kMetrics[i].unit};
}

}  // namespace

Return nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    if (!support) return kInvalidArgument;
    if (support->version != kGpmSupportVersion) return kArgumentVersionMismatch;
    return Give(&support->is_supported_device, folder.Has("gpm") ? 1U : 0U);
  });
}

Return nvmlGpmSampleAlloc(GpmSample* sample) {
  return OnLibrary(__func__, [&] { return sample ? Give(sample, new OpaqueGpmSample) : kInvalidArgument; });
}

Return nvmlGpmSampleFree(GpmSample sample) {
  return OnLibrary(__func__, [&] {
    if (!sample) return kInvalidArgument;
    delete sample;
    return kSuccess;
  });
}

Return nvmlGpmSampleGet(Device device, GpmSample sample) {
  return OnDevice(__func__, device, [&](const Folder&) {
    const Address address = *AddressOf(device);
    return address.mig_slot ? kInvalidArgument : TakeSample(address, sample);
  });
}

Return nvmlGpmMigSampleGet(Device device, unsigned gpu_instance_id, GpmSample sample) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    for (unsigned slot = 0; slot < kMaxMigDevices; ++slot) {
      unsigned id = 0;
      if (folder.Child("mig", slot).Read("gpu_instance_id", &id) == kSuccess && id == gpu_instance_id) {
        return TakeSample({AddressOf(device)->gpu, slot}, sample);
      }
    }
    return kInvalidArgument;
  });
}

Return nvmlGpmMetricsGet(GpmRequest* request) {
  Call call(__func__);
  if (const Return code = call.Enter(); code != kSuccess) return code;
  if (!request) return kInvalidArgument;
  if (request->version != kGpmRequestVersion) return kArgumentVersionMismatch;
  if (!request->older || !request->newer || request->num_metrics > kMaxGpmMetrics) return kInvalidArgument;
  const OpaqueGpmSample& older = *request->older;
  const OpaqueGpmSample& newer = *request->newer;
  if (!newer.source || newer.source != older.source) return kInvalidArgument;
  if (const Return code = call.Reach(*AddressOf(newer.source)); code != kSuccess) return code;
  if (newer.taken_ns - older.taken_ns <= kRefreshNs) return kInvalidArgument;
  for (GpmMetric& entry : std::span(request->metrics.data(), request->num_metrics)) Fill(newer, entry);
  return kSuccess;
}

}  // namespace rigwatch::sim::nvml
