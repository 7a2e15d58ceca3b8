#include "net/watched_fd.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>

namespace rigwatch::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

class AsioFd final : public WatchedFd {
 public:
  explicit AsioFd(Descriptor descriptor)
      : descriptor_(std::move(descriptor)), fd_(descriptor_.native_handle()) {}

  int get() const override { return fd_; }
  void WhenReadable(std::function<void()> call) override {
    Await(Descriptor::wait_read, on_readable_, std::move(call));
  }
  void WhenWritable(std::function<void()> call) override {
    Await(Descriptor::wait_write, on_writable_, std::move(call));
  }

 private:
  // Shared, because closing does not cancel a handler that Asio has already queued.
  using Slot = std::shared_ptr<std::function<void()>>;

  void Await(Descriptor::wait_type event, const Slot& slot, std::function<void()> call) {
    if (std::exchange(*slot, std::move(call))) return;
    descriptor_.async_wait(event, [weak = std::weak_ptr(slot)](error_code /*error*/) {
      if (const Slot awaited = weak.lock()) std::exchange(*awaited, nullptr)();
    });
  }

  Descriptor descriptor_;
  int fd_;
  Slot on_readable_ = std::make_shared<Slot::element_type>();
  Slot on_writable_ = std::make_shared<Slot::element_type>();
};

}  // namespace

Result<std::unique_ptr<WatchedFd>> WatchedFd::Watch(EventLoop& loop, UniqueFd fd) {
  Descriptor descriptor(loop.context());
  error_code error;
  if (descriptor.assign(fd.get(), error)) return SystemError("cannot watch the socket", error.value());
  fd.Release();
  return std::unique_ptr<WatchedFd>(std::make_unique<AsioFd>(std::move(descriptor)));
}

}  // namespace rigwatch::net
