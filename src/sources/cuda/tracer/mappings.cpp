#include "sources/cuda/tracer/mappings.h"

#include <fcntl.h>

#include <cerrno>

#include "base/clock.h"
#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::sources::cuda {
namespace {

constexpr std::size_t kLimitMapsBytes = 64 << 20;
constexpr std::size_t kLimitEnvironmentBytes = 4 << 20;
constexpr std::size_t kLimitVariableBytes = 4096;

std::uint64_t Hexadecimal(std::string_view text) { return ParseInteger<std::uint64_t>(text, 16).value_or(0); }

}  // namespace

FileId FileId::Of(const struct stat& status) {
  const std::uint64_t modified_ns =
      (static_cast<std::uint64_t>(status.st_mtim.tv_sec) * kNanosecondsPerSecond) + status.st_mtim.tv_nsec;
  return {status.st_dev, status.st_ino, status.st_size, static_cast<std::int64_t>(modified_ns)};
}

std::string ProcessPlace::PathOf(std::string_view name) const {
  return Format("{}/proc/{}/{}", root, pid, name);
}

std::vector<Mapping> ParseCodeMappings(std::string_view maps) {
  std::vector<Mapping> mappings;
  while (!maps.empty() && mappings.size() < kLimitCodeMappings) {
    std::string_view line = TakeUntil(maps, '\n');
    std::string_view range = TakeUntil(line, ' ');
    // The kernel puts no probe in a mapping that is shared or writable.
    if (TakeUntil(line, ' ') != "r-xp") continue;
    Mapping mapping{.start = Hexadecimal(TakeUntil(range, '-')), .end = Hexadecimal(range)};
    mapping.file_offset = Hexadecimal(TakeUntil(line, ' '));
    TakeUntil(line, ' ');
    mapping.inode = ParseInteger<std::uint64_t>(TakeUntil(line, ' ')).value_or(0);
    if (mapping.inode == 0 || line.find('/') == std::string_view::npos) continue;
    mapping.path = line.substr(line.find('/'));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Result<std::vector<Mapping>> ReadCodeMappings(const ProcessPlace& process) {
  const auto maps = ReadFile(process.PathOf("maps"), kLimitMapsBytes);
  if (!maps) return maps.error();
  return ParseCodeMappings(*maps);
}

std::uint64_t CodeKib(const ProcessPlace& process) {
  const auto status = ReadFile(process.PathOf("status"), 1 << 20);
  std::uint64_t total = 0;
  for (const std::string_view key : {"\nVmExe:", "\nVmLib:"}) {
    const std::size_t at = status ? status->find(key) : std::string::npos;
    if (at == std::string::npos) return 0;
    std::string_view rest = std::string_view(*status).substr(at + key.size());
    total += ParseInteger<std::uint64_t>(Trim(TakeUntil(rest, 'k'))).value_or(0);
  }
  return total;
}

Result<FoundFile> FindMappedFile(const ProcessPlace& process, const Mapping& mapping) {
  // The first is exact, but needs CAP_CHECKPOINT_RESTORE. The last is for a process that has just gone.
  const std::string exact = process.PathOf(Format("map_files/{:x}-{:x}", mapping.start, mapping.end));
  Error error = SystemError(mapping.path, ENOENT);
  for (const std::string& path :
       {exact, process.PathOf("root") + mapping.path, process.root + mapping.path}) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
      if (errno == EACCES) error = SystemError(mapping.path, errno);
    } else if (S_ISREG(status.st_mode) && (path == exact || static_cast<std::uint32_t>(status.st_ino) ==
                                                                static_cast<std::uint32_t>(mapping.inode))) {
      return FoundFile{path, FileId::Of(status)};
    }
  }
  return error;
}

Result<UniqueFd> Open(const FoundFile& file) {
  const UniqueFd place(::open(file.path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!place || ::fstat(place.get(), &status) != 0) return SystemError(file.path, errno);
  if (!S_ISREG(status.st_mode) || FileId::Of(status) != file.id) return SystemError(file.path, ENOENT);
  return OpenForReading(Format("/proc/self/fd/{}", place.get()));
}

Result<CudaView> ReadView(const ProcessPlace& process) {
  const auto environment = ReadFile(process.PathOf("environ"), kLimitEnvironmentBytes);
  if (!environment) return environment.error();
  const auto devices = ListDirectory(process.PathOf("root/dev"));
  // A process that is exiting has an empty environment, and no root.
  if (!devices && !PathExists(process.PathOf("root/."))) return devices.error();
  CudaView view;
  for (std::string_view rest = *environment; !rest.empty();) {
    std::string_view value = TakeUntil(rest, '\0');
    const std::string_view name = TakeUntil(value, '=');
    if (name == "CUDA_VISIBLE_DEVICES" && !view.visible_devices)
      view.visible_devices = value.substr(0, kLimitVariableBytes);
    if (name == "CUDA_DEVICE_ORDER") view.orders_by_bus = value == "PCI_BUS_ID";
  }
  constexpr std::string_view kPrefix = "nvidia";
  for (std::size_t i = 0; devices && i < devices->size(); ++i) {
    const std::string_view name = (*devices)[i];
    const auto minor =
        name.starts_with(kPrefix) ? ParseInteger<std::uint8_t>(name.substr(kPrefix.size())) : std::nullopt;
    if (minor && !view.device_minors) view.device_minors.emplace();
    if (minor) view.device_minors->push_back(*minor);
  }
  return view;
}

}  // namespace rigwatch::sources::cuda
