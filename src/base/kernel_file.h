#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace rigwatch {

// A file under proc/ or sys/ that is read again and again.
// On a real procfs or sysfs it stays open. In a tree of plain files it is opened for each read, because
// whoever writes the tree may replace it.
class KernelFile {
 public:
  static constexpr std::size_t kLimitBytes = 16 << 20;

  KernelFile() = default;
  explicit KernelFile(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // The view points into `buffer`.
  Result<std::string_view> Read(ByteBuffer& buffer);

  // For a mount table: false only if the kernel says that it is as it was at the last call or Read.
  bool MayHaveChanged() const;

  void Close() { fd_.Reset(); }

 private:
  std::string path_;
  UniqueFd fd_;
};

// Whether `path` is on a mounted procfs rather than in a copy of one.
bool IsProcfs(const std::string& path);

// A one-value sysfs attribute, without the white space around it.
Result<std::string> ReadAttribute(const std::string& path);

// The same as a number, decimal or hexadecimal with `0x`.
Result<std::int64_t> ReadIntegerAttribute(const std::string& path);

}  // namespace rigwatch
