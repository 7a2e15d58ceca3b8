#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "model/cuda_devices.h"

// What /proc says of one process. All but ParseCodeMappings and CodeKib can block for ever.
namespace rigwatch::sources::cuda {

// One version of one file. Inode numbers are used again at once, so they are not enough.
struct FileId {
  static FileId Of(const struct stat& status);
  auto operator<=>(const FileId&) const = default;

  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size_bytes = 0;
  std::int64_t modified_ns = 0;
};

// A part of a file that is mapped as code.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  std::string path;
};

inline constexpr std::size_t kLimitCodeMappings = 4096;

std::vector<Mapping> ParseCodeMappings(std::string_view maps);

// A process, and the tree that holds proc/, with no final slash.
struct ProcessPlace {
  std::string root;
  std::uint32_t pid = 0;

  std::string PathOf(std::string_view name) const;
};

Result<std::vector<Mapping>> ReadCodeMappings(const ProcessPlace& process);

// It changes when the process loads a library. 0 for a kernel thread or a process that has gone.
std::uint64_t CodeKib(const ProcessPlace& process);

// A path by which the mapped file can be opened from here, even if it is in a container or deleted.
struct FoundFile {
  std::string path;
  FileId id;
};
Result<FoundFile> FindMappedFile(const ProcessPlace& process, const Mapping& mapping);

// Fails unless the path still leads to that very file. It opens no device.
Result<UniqueFd> Open(const FoundFile& file);

Result<CudaView> ReadView(const ProcessPlace& process);

}  // namespace rigwatch::sources::cuda
