#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace rigwatch {

// An expected failure. The message names the thing and the cause.
struct Error {
  std::string message;
  int system_code = 0;  // an errno value, or 0
};

// "<thing>: <text of the errno value>".
Error SystemError(std::string_view thing, int system_code);

// A value or the error that kept it from being made. `Result<>` has no value.
template <typename T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace rigwatch
