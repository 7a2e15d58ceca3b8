// The least that any exporter must do for a scrape: read the kernel's files, and send a reply.
// It parses nothing and formats nothing. `GET /N` is answered with N bytes.
// Usage: scrape-floor PORT PUSH_BYTES [MOUNTPOINT...]
// With PUSH_BYTES other than 0 it is the floor of a push: each second it posts that many bytes to the port.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/unique_fd.h"

namespace {

using rigwatch::UniqueFd;

class Floor {
 public:
  explicit Floor(std::span<char*> mountpoints) : mountpoints_(mountpoints), buffer_(1 << 20) {
    for (const char* const path :
         {"/proc/stat", "/proc/meminfo", "/proc/loadavg", "/proc/diskstats", "/proc/net/dev"}) {
      files_.emplace_back(::open(path, O_RDONLY));
    }
  }

  void Serve(int client) {
    const UniqueFd poller(::epoll_create1(0));
    epoll_event event{.events = EPOLLIN};
    ::epoll_ctl(poller.get(), EPOLL_CTL_ADD, client, &event);
    std::array<char, 2048> request{};
    while (::epoll_wait(poller.get(), &event, 1, -1) == 1) {
      const ssize_t size = ::recv(client, request.data(), request.size(), 0);
      if (size <= 0) return;
      ReadMachine();
      std::string_view line(request.data(), size);
      rigwatch::TakeUntil(line, '/');
      const std::string& reply =
          ReplyOf(rigwatch::ParseInteger<std::size_t>(rigwatch::TakeUntil(line, ' ')).value_or(0));
      if (::send(client, reply.data(), reply.size(), MSG_NOSIGNAL) < 0) return;
    }
  }

  void Push(int server, std::size_t body_bytes) {
    const std::string request =
        "POST /floor/metrics HTTP/1.1\r\nContent-Length: " + std::to_string(body_bytes) + "\r\n\r\n" +
        std::string(body_bytes, '#');
    do {
      ::sleep(1);
      ReadMachine();
    } while (::send(server, request.data(), request.size(), MSG_NOSIGNAL) > 0 &&
             ::recv(server, buffer_.data(), buffer_.size(), 0) > 0);
  }

 private:
  void ReadMachine() {
    for (const UniqueFd& file : files_) {
      off_t offset = 0;
      while (true) {
        const ssize_t count = ::pread(file.get(), buffer_.data(), buffer_.size(), offset);
        if (count <= 0) break;
        offset += count;
      }
    }
    struct statfs space{};
    for (const char* const mountpoint : mountpoints_) ::statfs(mountpoint, &space);
  }

  const std::string& ReplyOf(std::size_t body_bytes) {
    if (body_bytes != body_bytes_ || reply_.empty()) {
      body_bytes_ = body_bytes;
      reply_ = "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body_bytes) + "\r\n\r\n" +
               std::string(body_bytes, '#');
    }
    return reply_;
  }

  std::span<char*> mountpoints_;
  std::vector<UniqueFd> files_;
  std::vector<char> buffer_;
  std::size_t body_bytes_ = 0;
  std::string reply_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const auto port = rigwatch::ParseInteger<std::uint16_t>(argv[1]);
  const auto push_bytes = rigwatch::ParseInteger<std::size_t>(argv[2]);
  if (!port || !push_bytes) return 2;
  Floor floor({argv + 3, argv + argc});
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const auto* const generic_address = reinterpret_cast<const sockaddr*>(&address);
  if (*push_bytes != 0) {
    if (::connect(listener.get(), generic_address, sizeof address) == 0)
      floor.Push(listener.get(), *push_bytes);
    return 1;
  }
  if (::bind(listener.get(), generic_address, sizeof address) != 0 || ::listen(listener.get(), 1) != 0)
    return 1;
  while (const UniqueFd client{::accept(listener.get(), nullptr, nullptr)}) {
    const int on = 1;
    ::setsockopt(client.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    floor.Serve(client.get());
  }
  return 1;
}
