#include "sources/gpu/nvidia/activity.h"

#include <thread>

#include "sources/off_loop.h"

namespace rigwatch::sources::nvml {
namespace {

// NVML refuses samples that are not more than 100 ms apart.
constexpr Duration kShortestGpmInterval = std::chrono::milliseconds(105);
constexpr Duration kPcieInterval = std::chrono::seconds(5);

struct GpmReading {
  GpmId id;
  Real GpuReadings::* member;
  double divisor;
};
constexpr double kPerMib = 1.0 / (1 << 20);
constexpr auto kGpmReadings = std::to_array<GpmReading>({
    {kGraphicsPercent, &GpuReadings::graphics_engine_ratio, 100},
    {kSmPercent, &GpuReadings::sm_active_ratio, 100},
    {kOccupancyPercent, &GpuReadings::sm_occupancy_ratio, 100},
    {kTensorPercent, &GpuReadings::tensor_pipe_ratio, 100},
    {kDramPercent, &GpuReadings::dram_bandwidth_ratio, 100},
    {kFp64Percent, &GpuReadings::fp64_pipe_ratio, 100},
    {kFp32Percent, &GpuReadings::fp32_pipe_ratio, 100},
    {kFp16Percent, &GpuReadings::fp16_pipe_ratio, 100},
    // The link is the whole GPU's, so these two stay last, where an instance leaves them out.
    {kPcieTransmitMibPerSecond, &GpuReadings::pcie_transmit_bytes_per_second, kPerMib},
    {kPcieReceiveMibPerSecond, &GpuReadings::pcie_receive_bytes_per_second, kPerMib},
});

double WholeBytes(double bytes) { return static_cast<double>(static_cast<std::uint64_t>(bytes)); }

}  // namespace

GpmMeter::~GpmMeter() {
  for (GpmSample sample : samples_) {
    if (sample != nullptr) api_.gpm_free(sample);
  }
}

void GpmMeter::Read(Caller& call, GpuReadings& readings) {
  if (!sampled_at_ || Now() - *sampled_at_ >= kShortestGpmInterval) Measure(call);
  for (const GpmReading& reading : kGpmReadings) readings.*reading.member = latest_.*reading.member;
  if (latest_.pcie_receive_bytes_per_second && latest_.pcie_transmit_bytes_per_second &&
      !readings.pcie_received_bytes) {
    readings.pcie_received_bytes = WholeBytes(received_bytes_);
    readings.pcie_transmitted_bytes = WholeBytes(transmitted_bytes_);
  }
}

void GpmMeter::Measure(Caller& call) {
  latest_ = {};
  for (GpmSample& sample : samples_) {
    if (sample == nullptr && call.CallVariant(0, api_.gpm_allocate, &sample) != kSuccess) return;
  }
  const bool is_sampled = gpu_instance_ ? call.CallVariant(*gpu_instance_, api_.gpm_mig_sample, device_,
                                                           *gpu_instance_, samples_[1]) == kSuccess
                                        : call(api_.gpm_sample, device_, samples_[1]);
  if (!is_sampled) return;
  const MonotonicTime now = Now();
  if (sampled_at_) Derive(call, Seconds(now - *sampled_at_));
  sampled_at_ = now;
  std::swap(samples_[0], samples_[1]);
}

void GpmMeter::Derive(Caller& call, double seconds) {
  const std::size_t count = kGpmReadings.size() - (gpu_instance_ ? 2 : 0);
  // Only the entries in use are cleared: the rest is room in case the library expects more, and stays
  // untouched.
  const auto request = std::make_unique_for_overwrite<GpmRequest>();
  request->version = 1;
  request->count = static_cast<U32>(count);
  request->older = samples_[0];
  request->newer = samples_[1];
  for (std::size_t i = 0; i < count; ++i)
    request->metrics[i] = {.id = kGpmReadings[i].id, .code = kNotSupported};
  // A pair of samples that NVML does not like says nothing about the next pair.
  const Code code = api_.gpm_metrics(request.get());
  if (code != kInvalidArgument) call.Judge(api_.gpm_metrics.symbol, 0, code);
  if (code != kSuccess) return;

  for (std::size_t i = 0; i < count; ++i) {
    const GpmMetric& metric = request->metrics[i];
    if (metric.code == kSuccess) latest_.*kGpmReadings[i].member = metric.value / kGpmReadings[i].divisor;
  }
  const auto bytes_in_interval = [&](const Real& rate) {
    constexpr double kFastestBytesPerSecond = 2e12;
    return rate && *rate >= 0 && *rate <= kFastestBytesPerSecond ? *rate * seconds : 0;
  };
  received_bytes_ += bytes_in_interval(latest_.pcie_receive_bytes_per_second);
  transmitted_bytes_ += bytes_in_interval(latest_.pcie_transmit_bytes_per_second);
}

void PcieEstimator::Read(GpuReadings& readings) {
  const MonotonicTime now = Now();
  const std::scoped_lock lock(rates_->mutex);
  if (rates_->measured_at) {
    readings.pcie_transmitted_bytes = WholeBytes(rates_->bytes[kTransmit]);
    readings.pcie_received_bytes = WholeBytes(rates_->bytes[kReceive]);
    readings.pcie_bytes_are_estimated = true;
    if (now - *rates_->measured_at <= kMaxReadingAge) {
      readings.pcie_transmit_bytes_per_second = rates_->bytes_per_second[kTransmit];
      readings.pcie_receive_bytes_per_second = rates_->bytes_per_second[kReceive];
    }
  }
  if (rates_->is_measuring || rates_->is_unsupported || now < next_measurement_) return;
  rates_->is_measuring = true;
  next_measurement_ = now + kPcieInterval;
  std::thread([&api = api_, device = device_, rates = rates_] {
    std::array<U32, 2> kib_per_second{};
    Code code = api.pcie_rate(device, kTransmit, &kib_per_second[kTransmit]);
    if (code == kSuccess) code = api.pcie_rate(device, kReceive, &kib_per_second[kReceive]);
    const MonotonicTime measured_at = Now();
    const std::scoped_lock result_lock(rates->mutex);
    rates->is_measuring = false;
    rates->is_unsupported = IsUnsupported(code);
    if (code != kSuccess) {
      rates->measured_at.reset();
      return;
    }
    for (const PcieDirection direction : {kTransmit, kReceive}) {
      rates->bytes[direction] += rates->bytes_per_second[direction] *
                                 Seconds(measured_at - rates->measured_at.value_or(measured_at));
      rates->bytes_per_second[direction] = kib_per_second[direction] * 1024.0;
    }
    rates->measured_at = measured_at;
  }).detach();
}

}  // namespace rigwatch::sources::nvml
