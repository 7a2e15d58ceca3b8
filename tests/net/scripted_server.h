#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/text.h"
#include "base/unique_fd.h"
#include "net/address.h"

namespace rigwatch::net {

// The server's end of one connection. Its calls block, and give up when the client has gone.
class Peer {
 public:
  struct Frame {
    int type = -1;
    int flags = 0;
    std::uint32_t stream = 0;
    std::string payload;
  };
  static constexpr int kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kPing = 6, kGoAway = 7,
                       kWindow = 8;
  static constexpr int kEndStream = 1, kAck = 1, kEndHeaders = 4;

  explicit Peer(UniqueFd fd) : fd_(std::move(fd)) {}

  bool Send(std::string_view bytes) const {
    return ::send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }
  void SendForEver(std::string_view bytes) const {
    while (Send(bytes)) continue;
  }
  std::string Read(std::size_t count) const {
    std::string bytes(count, '\0');
    if (count > 0) bytes.resize(std::max<ssize_t>(0, ::recv(fd_.get(), bytes.data(), count, MSG_WAITALL)));
    return bytes;
  }
  void AwaitEnd() const {
    while (!Read(4096).empty()) continue;
  }

  std::string ReadHead() const {
    std::string head;
    for (std::string byte; !head.ends_with("\r\n\r\n") && !(byte = Read(1)).empty();) head += byte;
    return head;
  }
  std::string ReadRequest() const {
    const std::string head = ReadHead();
    const std::string_view last_word = Trim(std::string_view(head).substr(head.rfind(' ') + 1));
    return head + Read(ParseInteger<std::size_t>(last_word).value_or(0));
  }

  static std::string BigEndian(std::size_t number) {
    return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
            static_cast<char>(number)};
  }
  static std::string Encode(const Frame& frame) {
    return BigEndian(frame.payload.size() << 8 | frame.type) + static_cast<char>(frame.flags) +
           BigEndian(frame.stream) + frame.payload;
  }
  // An HPACK literal, for texts of less than 127 bytes.
  static std::string Field(const std::string& name, const std::string& value) {
    return std::string{'\0', static_cast<char>(name.size())} + name + static_cast<char>(value.size()) + value;
  }
  Frame ReadFrame() const {
    const std::string head = Read(9);
    if (head.size() != 9) return {};
    const auto number = [&](std::size_t offset, std::size_t count) {
      std::uint32_t value = 0;
      for (const char byte : head.substr(offset, count))
        value = value << 8 | static_cast<unsigned char>(byte);
      return value;
    };
    return {head[3], head[4], number(5, 4), Read(number(0, 3))};
  }
  Frame AwaitFrame(int type) const {
    Frame frame = ReadFrame();
    while (frame.type != type && frame.type != -1) frame = ReadFrame();
    return frame;
  }
  void StartHttp2() const {
    EXPECT_EQ(Read(24), "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    Send(Encode({kSettings}));
  }
  // The next request's DATA frames as one, with the window opened again after each.
  Frame ReadCall() const {
    for (std::string body;;) {
      Frame frame = AwaitFrame(kData);
      body += frame.payload;
      if (frame.type == -1) return frame;
      Send(Encode({kWindow, 0, 0, BigEndian(frame.payload.size())}));
      if (frame.flags == kEndStream) return {kData, kEndStream, frame.stream, body};
      Send(Encode({kWindow, 0, frame.stream, BigEndian(frame.payload.size())}));
    }
  }
  void AnswerCall(std::uint32_t stream, const std::string& framed) const {
    Send(Encode({kHeaders, kEndHeaders, stream, Field(":status", "200")}) +
         Encode({kData, 0, stream, framed}) +
         Encode({kHeaders, kEndHeaders | kEndStream, stream, Field("grpc-status", "0")}));
  }

 private:
  UniqueFd fd_;
};

// Listens on loopback, and plays one script to each connection in turn.
class ScriptedServer {
 public:
  using Script = std::function<void(const Peer&)>;

  explicit ScriptedServer(std::vector<Script> scripts) {
    sockaddr_in bound{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof bound;
    EXPECT_EQ(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&bound), size), 0);
    const int on = 1;
    ::setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // connections inherit it
    ::listen(listener_.get(), 8);
    ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    address_ = {"127.0.0.1", ntohs(bound.sin_port)};
    thread_ = std::jthread([this, all = std::move(scripts)] {
      for (const Script& script : all) {
        UniqueFd fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        ASSERT_TRUE(fd) << "the client made fewer connections than there are scripts";
        script(Peer(std::move(fd)));
      }
    });
  }
  ~ScriptedServer() { StopListening(); }

  void StopListening() { ::shutdown(listener_.get(), SHUT_RDWR); }
  const HostPort& address() const { return address_; }

 private:
  UniqueFd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  HostPort address_;
  std::jthread thread_;
};

}  // namespace rigwatch::net
