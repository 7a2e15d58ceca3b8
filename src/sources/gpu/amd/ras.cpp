#include "sources/gpu/amd/ras.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace rigwatch::sources::amd {
namespace {

constexpr std::size_t kLimitFiles = 256;
constexpr std::string_view kCountSuffix = "_err_count";
constexpr std::string_view kAcaPrefix = "aca_";

// Newer kernels name a block's file aca_<block>. Should it have both, it counts once.
bool HoldsCounts(const std::string& name, const std::vector<std::string>& sorted_names) {
  if (!name.starts_with(kAcaPrefix)) return name.ends_with(kCountSuffix);
  return !std::ranges::binary_search(sorted_names, name.substr(kAcaPrefix.size()).append(kCountSuffix));
}

// From a line such as "ce: 3".
Count CountNamed(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = TakeUntil(text, '\n');
    if (TakeUntil(line, ':') == key) return ParseInteger<std::uint64_t>(Trim(line));
  }
  return std::nullopt;
}

}  // namespace

void RasCounts::Read(drm::DeviceFiles& files, GpuReadings& readings) {
  const auto names = ListDirectory(files.Path("ras"), kLimitFiles);
  if (!names) return;
  std::size_t blocks = 0;
  double all_corrected = 0;
  double all_uncorrected = 0;
  for (const std::string& name : *names) {
    if (!HoldsCounts(name, *names)) continue;
    const std::string text = files.Text("ras/" + name);
    const Count corrected = CountNamed(text, "ce");
    const Count uncorrected = CountNamed(text, "ue");
    if (!corrected || !uncorrected) continue;
    ++blocks;
    all_corrected += static_cast<double>(*corrected);
    all_uncorrected += static_cast<double>(*uncorrected);
  }
  // A sum that lacked a block would fall, and its recovery would look like new errors.
  if (blocks == 0 || blocks < most_blocks_) return;
  most_blocks_ = blocks;
  readings.corrected_errors = all_corrected;
  readings.uncorrected_errors = all_uncorrected;
}

}  // namespace rigwatch::sources::amd
