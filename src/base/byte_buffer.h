#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>

namespace rigwatch {

// Copies `text` to `out` and returns the end. Names and labels are short, and for them two overlapping moves
// beat a call to memcpy; std::ranges::copy, in g++ 12, would move a byte at a time.
inline char* CopyBytes(std::string_view text, char* out) {
  const char* const in = text.data();
  const std::size_t size = text.size();
  const auto copy_both_ends = [&](std::size_t width) {
    std::memcpy(out, in, width);
    std::memcpy(out + size - width, in + size - width, width);
  };
  if (size >= 16) {
    if (size > 64) {
      std::memcpy(out, in, size);
    } else if (size > 32) {
      copy_both_ends(32);
    } else {
      copy_both_ends(16);
    }
  } else if (size >= 8) {
    copy_both_ends(8);
  } else {
    for (std::size_t i = 0; i < size; ++i) out[i] = in[i];
  }
  return out + size;
}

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

  void Append(std::string_view text) { Commit(CopyBytes(text, Reserve(text.size()))); }
  void Append(char byte) {
    *Reserve(1) = byte;
    ++size_;
  }

 private:
  [[gnu::noinline]] void Grow(std::size_t count) {
    capacity_ = std::max({size_ + count, capacity_ * 2, std::size_t{256}});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);  // NOLINT(*-c-arrays)
    std::copy_n(bytes_.get(), size_, larger.get());
    bytes_ = std::move(larger);
  }

  std::unique_ptr<char[]> bytes_;  // NOLINT(*-c-arrays): a vector would zero it
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace rigwatch
