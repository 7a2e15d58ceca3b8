#include "sources/gpu/amd/pcie_meter.h"

#include <atomic>
#include <cerrno>
#include <system_error>
#include <thread>

#include "base/files.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources::amd {
namespace {

constexpr Duration kSampleInterval = std::chrono::seconds(10);

}  // namespace

struct PcieMeter::Sample {
  Result<Rates> rates = Rates{};
  std::atomic<bool> is_done = false;
};

// Not every packet is full, so this is an upper bound.
Result<PcieMeter::Rates> PcieMeter::Measure(const std::string& path) {
  const auto text = ReadAttribute(path);
  if (!text) return text.error();
  std::string_view rest = *text;
  // The hardware's counters have 32 bits; a wider number is the driver's mark for none.
  const auto received_packets = ParseInteger<std::uint32_t>(TakeUntil(rest, ' '));
  const auto sent_packets = ParseInteger<std::uint32_t>(TakeUntil(rest, ' '));
  const auto payload_bytes = ParseInteger<std::uint32_t>(rest);
  if (!received_packets || !sent_packets || !payload_bytes)
    return Error{path + ": holds no packet counts", ENODATA};
  return Rates{.received_bytes_per_second = static_cast<double>(*received_packets) * *payload_bytes,
               .sent_bytes_per_second = static_cast<double>(*sent_packets) * *payload_bytes};
}

void PcieMeter::StartSample() {
  auto sample = std::make_shared<Sample>();
  try {
    std::thread([sample, path = path_] {
      sample->rates = Measure(path);
      sample->is_done = true;
    }).detach();
    pending_ = std::move(sample);
  } catch (const std::system_error& error) {
    latest_ = SystemError("a thread to read " + path_, error.code().value());
  }
}

void PcieMeter::Update(MonotonicTime now, GpuReadings& readings, Report& report) {
  if (pending_ && pending_->is_done) {
    latest_ = pending_->rates;
    pending_.reset();
  }
  if (!started_ || now - *started_ >= kSampleInterval) {
    if (pending_) {
      latest_ = Error{path_ + ": gives no answer", EAGAIN};
    } else {
      started_ = now;
      if (latest_ || PathExists(path_)) StartSample();
    }
  }
  if (!latest_) return;
  if (!*latest_) {
    report.Lacks(latest_->error());
    counted_until_.reset();
    return;
  }
  const Rates& rates = **latest_;
  const double seconds = Seconds(now - counted_until_.value_or(now));
  counted_until_ = now;
  received_bytes_ += rates.received_bytes_per_second * seconds;
  sent_bytes_ += rates.sent_bytes_per_second * seconds;
  readings.pcie_receive_bytes_per_second = rates.received_bytes_per_second;
  readings.pcie_transmit_bytes_per_second = rates.sent_bytes_per_second;
  readings.pcie_received_bytes = received_bytes_;
  readings.pcie_transmitted_bytes = sent_bytes_;
  readings.pcie_bytes_are_estimated = true;
}

}  // namespace rigwatch::sources::amd
