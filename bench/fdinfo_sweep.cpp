// One full sweep for DRM clients, as cheaply as it can be done: it reads the link of every descriptor, and
// the fdinfo of only those that are a GPU's. Prints the CPU microseconds that it took, and the clients that
// it found. Usage: fdinfo-sweep PROC_FOLDER
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <memory>
#include <string>
#include <string_view>

namespace {

template <typename Visitor>
void ForEachNumber(const std::string& folder, Visitor visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (const dirent* const item = listing ? ::readdir(listing.get()) : nullptr) {
    if (item->d_name[0] >= '0' && item->d_name[0] <= '9') visit(::dirfd(listing.get()), item->d_name);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string proc = argv[1];
  const std::clock_t started = std::clock();
  int clients = 0;
  std::array<char, 4096> bytes;
  ForEachNumber(proc, [&](int /*folder*/, const char* pid) {
    ForEachNumber(proc + "/" + pid + "/fd", [&](int folder, const char* number) {
      const ssize_t size = ::readlinkat(folder, number, bytes.data(), bytes.size());
      if (size <= 0 || !std::string_view(bytes.data(), size).starts_with("/dev/dri/")) return;
      const int fd = ::open((proc + "/" + pid + "/fdinfo/" + number).c_str(), O_RDONLY | O_CLOEXEC);
      clients += ::read(fd, bytes.data(), bytes.size()) > 0 ? 1 : 0;
      ::close(fd);
    });
  });
  std::printf("%ld %d\n", std::clock() - started, clients);
}
