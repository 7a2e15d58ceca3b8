// A FUSE filesystem that stops answering statfs and read for as long as a file exists.
// Usage: hanging-fs TRIGGER_FILE MOUNTPOINT
// It holds one file, `value`, and prints a line for each call that it holds up.
#define FUSE_USE_VERSION 31
#include <fuse.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <string>
#include <string_view>

namespace {

constexpr std::string_view kContents = "42000\n";

void WaitWhileTriggered() {
  const auto* const trigger = static_cast<const char*>(fuse_get_context()->private_data);
  if (::access(trigger, F_OK) != 0) return;
  ::dprintf(STDOUT_FILENO, "held\n");
  while (::access(trigger, F_OK) == 0) ::usleep(5000);
}

int GetAttributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  const std::string_view name = path;
  if (name != "/" && name != "/value" && name != "/below") return -ENOENT;
  *status = {};
  status->st_mode = name == "/value" ? S_IFREG | 0444 : S_IFDIR | 0555;
  status->st_nlink = 1;
  return 0;
}

int Open(const char* /*path*/, fuse_file_info* file) {
  file->direct_io = 1;
  return 0;
}

int Read(const char* /*path*/, char* room, std::size_t size, off_t offset, fuse_file_info* /*file*/) {
  WaitWhileTriggered();
  return offset == 0 ? static_cast<int>(kContents.copy(room, size)) : 0;
}

int GetSpace(const char* /*path*/, struct statvfs* space) {
  WaitWhileTriggered();
  *space = {.f_bsize = 4096, .f_frsize = 4096, .f_blocks = 1000, .f_bfree = 400, .f_bavail = 300};
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fuse_operations operations{};
  operations.getattr = GetAttributes;
  operations.open = Open;
  operations.read = Read;
  operations.statfs = GetSpace;
  std::string foreground = "-f";
  std::array<char*, 3> arguments = {argv[0], foreground.data(), argv[2]};
  return fuse_main(arguments.size(), arguments.data(), &operations, argv[1]);
}
