#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>

namespace rigwatch {

// Growable bytes for reuse on the scrape path. Unlike std::string it lends out spare room without zeroing it.
class ByteBuffer {
 public:
  std::string_view view() const { return {bytes_.get(), size_}; }
  std::size_t size() const { return size_; }
  std::size_t spare() const { return capacity_ - size_; }
  void Clear() { size_ = 0; }

  // Room for at least `count` more bytes. Write there, then Commit the end of what was written.
  char* Reserve(std::size_t count) {
    if (spare() < count) Grow(count);
    return bytes_.get() + size_;
  }
  void Commit(const char* end) { size_ = static_cast<std::size_t>(end - bytes_.get()); }

  void Append(std::string_view text) { Commit(std::ranges::copy(text, Reserve(text.size())).out); }
  void Append(char byte) {
    *Reserve(1) = byte;
    ++size_;
  }

 private:
  [[gnu::noinline]] void Grow(std::size_t count) {
    capacity_ = std::max({size_ + count, capacity_ * 2, std::size_t{256}});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(bytes_.get(), size_, larger.get());
    bytes_ = std::move(larger);
  }

  std::unique_ptr<char[]> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace rigwatch
