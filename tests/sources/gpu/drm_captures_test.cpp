// Real cards' sysfs trees, against what LACT and node_exporter read from them.

#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "sources/gpu/amd/gpu_metrics.h"
#include "sources/gpu/reader.h"

namespace rigwatch::sources {
namespace {

namespace fs = std::filesystem;

constexpr const char* kArchive = "../shared/data/gpu.tar.gz";
constexpr std::size_t kLimitBytes = 1 << 20;

// The first of the JSON pointers that leads to a number.
Real Lact(const boost::json::value& stats, std::initializer_list<const char*> pointers, double scale = 1) {
  for (const char* const pointer : pointers) {
    boost::json::error_code error;
    const boost::json::value* const value = stats.find_pointer(pointer, error);
    if (value != nullptr && value->is_number()) return value->to_number<double>() * scale;
  }
  return std::nullopt;
}

Real FirstSample(std::string_view exposition, std::string_view family) {
  while (!exposition.empty()) {
    std::string_view line = TakeUntil(exposition, '\n');
    if (TakeUntil(line, '{') == family) return ParseDouble(line.substr(line.rfind(' ') + 1));
  }
  return std::nullopt;
}

void ExpectSame(const char* what, Real ours, Real theirs, double tolerance = 1e-6) {
  ASSERT_EQ(ours.has_value(), theirs.has_value()) << what;
  EXPECT_NEAR(ours.value_or(0), theirs.value_or(0), tolerance) << what;
}

class DrmCapture : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!PathExists(kArchive)) GTEST_SKIP() << "needs the captures in " << kArchive;
    const fs::path folder = fs::canonical("/proc/self/exe").parent_path() / "captures";
    fs::create_directories(folder);
    root = folder / "gpu/drm" / GetParam();
    const std::string unpack =
        Format("tar -xzf {} -C '{}' --wildcards '*gpu/drm/{}'", kArchive, folder.string(), GetParam());
    ASSERT_EQ(std::system(unpack.c_str()), 0);  // NOLINT(cert-env33-c): every word is the test's own
    const fs::path device = fs::directory_iterator(root + "/sys/bus/pci/devices")->path();
    gpu = {.address = device.filename(),
           .directory = device,
           .driver = fs::read_symlink(device / "driver").filename()};
  }

  std::string root;
  PciGpu gpu;
};

TEST_P(DrmCapture, AgreesWithLactAndNodeExporter) {
  const auto reader = (gpu.driver == "amdgpu" ? MakeAmdSysfsReader : MakeIntelSysfsReader)(gpu, root, false);
  Report report;
  ASSERT_TRUE(reader->Read(report));
  // A second read must not make rates of counters that stand still.
  if (reader->has_rates()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const auto read = reader->Read(report);
  ASSERT_TRUE(read);
  SourceStatus status;
  report.WriteTo(status);
  EXPECT_EQ(status.state, SourceState::kOk);
  EXPECT_EQ(status.reason, "");

  const GpuReadings& ours = read->readings;
  const auto stats = boost::json::parse(*ReadFile(root + "/expected-lact-stats.json", kLimitBytes));
  ExpectSame("busy", ours.busy_ratio, Lact(stats, {"/busy_percent"}, 0.01));
  // LACT cuts clocks to whole MHz.
  ExpectSame("clock", ours.graphics_clock_hertz, Lact(stats, {"/clockspeed/gpu_clockspeed"}, 1e6), 999'999);
  ExpectSame("memory clock", ours.memory_clock_hertz, Lact(stats, {"/clockspeed/vram_clockspeed"}, 1e6));
  ExpectSame("fan", ours.fan_rpm, Lact(stats, {"/fan/speed_current"}));
  ExpectSame("power", ours.power_watts, Lact(stats, {"/power/average"}));
  ExpectSame("limit", ours.power_limit_watts, Lact(stats, {"/power/cap_current"}));
  ExpectSame("memory", ours.memory_total_bytes, Lact(stats, {"/vram/total"}));
  ExpectSame("used memory", ours.memory_used_bytes, Lact(stats, {"/vram/used"}));
  ExpectSame("die", ours.die_celsius,
             Lact(stats, {"/temps/edge/current", "/temps/pkg/current", "/temps/gpu/current"}));
  ExpectSame("hotspot", ours.hotspot_celsius, Lact(stats, {"/temps/junction/current"}));
  ExpectSame("memory heat", ours.memory_celsius, Lact(stats, {"/temps/mem/current", "/temps/vram/current"}));
  for (const ThrottleReading& throttle : ours.throttles) EXPECT_NE(throttle.is_active, true);

  const std::string node = *ReadFile(root + "/node_exporter-1.5.0.prom", kLimitBytes);
  ExpectSame("energy", ours.energy_joules, FirstSample(node, "node_hwmon_energy_joule_total"));
  ExpectSame("hwmon power", ours.power_watts, FirstSample(node, "node_hwmon_power_average_watt"));

  // The plain files win over the table, so it is checked apart.
  const auto table = ReadFile(gpu.directory + "/gpu_metrics", kLimitBytes);
  const auto metrics = amd::ParseGpuMetrics(table ? *table : "");
  ASSERT_EQ(metrics.has_value(), root.ends_with("rx9070"));
  if (!metrics) return;
  for (const auto field : {&GpuReadings::busy_ratio, &GpuReadings::die_celsius, &GpuReadings::hotspot_celsius,
                           &GpuReadings::memory_celsius, &GpuReadings::power_watts, &GpuReadings::fan_rpm,
                           &GpuReadings::graphics_clock_hertz, &GpuReadings::memory_clock_hertz})
    ExpectSame("table", metrics->readings.*field, ours.*field);
}

INSTANTIATE_TEST_SUITE_P(Cards, DrmCapture,
                         testing::Values("amd-phoenix", "amd-rx580", "amd-rx9070", "amd-vangogh",
                                         "intel-a380-i915", "intel-a380-xe", "intel-b580",
                                         "intel-tigerlake"));

}  // namespace
}  // namespace rigwatch::sources
