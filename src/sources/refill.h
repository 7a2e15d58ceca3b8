#pragma once

#include <cstddef>
#include <vector>

namespace rigwatch::sources {

// Fills a vector anew over its old elements, so that their strings keep their memory.
// What was not filled again is removed at the end of the scope.
template <typename T>
class Refill {
 public:
  explicit Refill(std::vector<T>& items) : items_(items) {}
  ~Refill() { items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(size_), items_.end()); }
  Refill(const Refill&) = delete;
  Refill& operator=(const Refill&) = delete;

  // An element with stale contents: assign every member.
  T& Next() {
    if (size_ == items_.size()) items_.emplace_back();
    return items_[size_++];
  }
  std::size_t size() const { return size_; }

 private:
  std::vector<T>& items_;
  std::size_t size_ = 0;
};

}  // namespace rigwatch::sources
