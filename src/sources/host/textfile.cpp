#include "sources/host/textfile.h"

#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <tuple>

#include "base/files.h"
#include "sources/exposition_parser.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitFiles = 1024;
constexpr std::size_t kLimitTotalBytes = 8 << 20;

struct ParsedFile {
  std::tuple<ino_t, off_t, time_t, long> version;
  // A file that changed within a clock tick of being read could change again and keep its version.
  bool is_settled = false;
  Result<std::shared_ptr<const Textfile>> contents;
};
using ParsedFiles = std::map<std::string, ParsedFile>;

Result<std::shared_ptr<const Textfile>> Parse(const std::string& path, int fd, const struct stat& status) {
  ByteBuffer buffer;
  const auto text = ReadFromStart(fd, path, kLimitTotalBytes, buffer);
  if (!text) return text.error();
  auto families = ParseExposition(*text);
  if (!families) return Error{Format("{}: {}", path, families.error().message)};
  return std::make_shared<const Textfile>(Textfile{path, status.st_mtim.tv_sec, std::move(*families)});
}

// The user asked for these files, so one that is missing is a failure and not a lack of the machine's.
Error AsFailure(const Error& error) { return {error.message, error.system_code == EACCES ? EACCES : 0}; }

struct Room {
  std::size_t families = kLimitTextFamilies;
  std::size_t samples = kLimitTextSamples;
};

bool Admit(const Textfile& file, Room& room) {
  std::size_t samples = 0;
  for (const TextFamily& family : file.families) samples += family.samples.size();
  if (file.families.size() > room.families || samples > room.samples) return false;
  room = {room.families - file.families.size(), room.samples - samples};
  return true;
}

// Parses only the files that have changed since `earlier`.
ParsedFiles ReadDirectory(const std::string& directory, const ParsedFiles* earlier, Report& report) {
  ParsedFiles files;
  const auto names = ListDirectory(directory);
  if (!names) {
    report.Problem(AsFailure(names.error()));
    return files;
  }
  report.GaveReadings();
  std::uint64_t dropped = 0;
  std::size_t room_bytes = kLimitTotalBytes;
  Room room;
  for (const std::string& name : *names) {
    if (!name.ends_with(".prom")) continue;
    if (files.size() == kLimitFiles) {
      ++dropped;
      continue;
    }
    const std::string path = Format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", name);
    const auto fd = OpenForReading(path);
    struct stat status{};
    if (!fd) {
      report.Problem(AsFailure(fd.error()));
    } else if (::fstat(fd->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
      report.Problem({path + ": is not a plain file"});
    } else if (std::cmp_greater(status.st_size, room_bytes)) {
      report.Problem({Format("{}: would pass the limit of {} bytes for all files", path, kLimitTotalBytes)});
    } else {
      room_bytes -= status.st_size;
      ParsedFile& file = files[path];
      if (earlier != nullptr && earlier->contains(path)) file = earlier->at(path);
      const auto version =
          std::tuple(status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
      if (!file.is_settled || file.version != version) {
        const bool is_settled = status.st_ctim.tv_sec + 2 < UnixNanosecondsNow() / kNanosecondsPerSecond;
        file = {version, is_settled, Parse(path, fd->get(), status)};
      }
      if (file.contents && !Admit(**file.contents, room)) {
        file = {.contents = Error{Format("{}: would pass the limit of {} metrics or {} series for all files",
                                         path, kLimitTextFamilies, kLimitTextSamples)}};
      }
      if (!file.contents) report.Problem(file.contents.error());
    }
  }
  report.OverLimit(dropped, "files", kLimitFiles);
  return files;
}

// The directory may be on any filesystem, so it is read off the loop.
class TextfileSource final : public Source {
 public:
  explicit TextfileSource(Machine& machine) : directory_(machine.options().textfile_directory) {}

  void Start(MonotonicTime now, OffLoop& off_loop) override {
    if (directory_.empty() || !call_.IsDue(now)) return;
    call_.Start(off_loop, [directory = directory_, earlier = files_](Report& report) {
      return ReadDirectory(directory, earlier.get(), report);
    });
  }

  void Read(Snapshot& snapshot, Report& report) override {
    snapshot.textfiles.files.clear();
    if (directory_.empty()) {
      report.Note("no textfile.directory is set");
      return;
    }
    files_ = call_.Latest(snapshot.observed_at, directory_, report);
    if (!files_) return;
    for (const auto& [path, file] : *files_) {
      if (file.contents) snapshot.textfiles.files.push_back(*file.contents);
    }
  }

 private:
  std::string directory_;
  SlowCall<ParsedFiles> call_{Pace::kEverySample};
  std::shared_ptr<const ParsedFiles> files_;
};

}  // namespace

std::unique_ptr<Source> MakeTextfileSource(Machine& machine) {
  return std::make_unique<TextfileSource>(machine);
}

}  // namespace rigwatch::sources
