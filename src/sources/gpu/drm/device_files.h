#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "base/kernel_file.h"
#include "base/text.h"
#include "model/readings.h"
#include "sources/report.h"

namespace rigwatch::sources::drm {

// The files under one GPU's PCI directory, by relative name. Each model has its own set, so a file that is
// missing is not worth a word; any other failure goes into the report.
class DeviceFiles {
 public:
  explicit DeviceFiles(std::string directory) : directory_(std::move(directory)) {}

  std::string Path(std::string_view name) const { return directory_ + "/" + std::string(name); }

  // Starts a round of reads, which `report` must outlive. Fails with ENODEV if the device is gone.
  Result<> Begin(Report& report);

  // The view lasts until the next read.
  std::optional<std::string_view> Bytes(std::string_view name);
  Real Number(std::string_view name, double steps_per_unit = 1);
  // For what is read once or seldom: the file is not kept open. Empty if unknown.
  std::string Text(std::string_view name);

  // Whether a read of this round got the answer that amdgpu gives while the GPU sleeps.
  bool was_refused() const { return was_refused_; }

 private:
  void Failed(const Error& error);

  std::string directory_;
  StringMap<KernelFile> files_;
  ByteBuffer buffer_;
  Report* report_ = nullptr;
  bool was_refused_ = false;
};

}  // namespace rigwatch::sources::drm
