#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

// Values as bytes, between the agent and a child that is the same program, so the encoding needs no version.
// `Layout::Members(archive, value)` lists a struct's members for both directions, and
// `Layout::kLimitListItems` bounds every list.
namespace rigwatch::sources::packing {

template <typename T, typename Wanted>
concept Is = std::is_same_v<std::remove_const_t<T>, Wanted>;

template <typename T>
concept Array = requires { std::tuple_size<T>::value; };

template <typename Layout>
struct Packer {
  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Is<T, std::string>) {
      Put(static_cast<std::uint32_t>(value.size()));
      bytes += value;
    } else if constexpr (requires { value.has_value(); }) {
      Put(value.has_value());
      if (value.has_value()) Put(*value);
    } else if constexpr (Array<T>) {
      for (const auto& item : value) Put(item);
    } else if constexpr (requires { value.size(); }) {
      Put(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) Put(item);
    } else {
      Layout::Members(*this, value);
    }
  }

  std::string bytes;
};

template <typename Layout>
struct Unpacker {
  template <typename... T>
  void operator()(T&... values) {
    (Take(values), ...);
  }

  std::string_view TakeBytes(std::size_t count) {
    is_sound = is_sound && count <= rest.size();
    const std::string_view taken = rest.substr(0, is_sound ? count : 0);
    rest.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T Next() {
    T value{};
    Take(value);
    return value;
  }

  template <typename T>
  void Take(T& value) {
    if constexpr (Is<T, bool>) {
      value = Next<std::uint8_t>() != 0;
    } else if constexpr (std::is_scalar_v<T>) {
      if (const std::string_view bytes = TakeBytes(sizeof value); is_sound)
        std::memcpy(&value, bytes.data(), sizeof value);
    } else if constexpr (Is<T, std::string>) {
      value = TakeBytes(Next<std::uint32_t>());
    } else if constexpr (requires { value.has_value(); }) {
      if (Next<bool>()) Take(value.emplace());
    } else if constexpr (Array<T>) {
      for (auto& item : value) Take(item);
    } else if constexpr (requires { value.size(); }) {
      const auto count = Next<std::uint32_t>();
      is_sound = is_sound && count <= Layout::kLimitListItems;
      for (std::uint32_t i = 0; i < count && is_sound; ++i) Take(value.emplace_back());
    } else {
      Layout::Members(*this, value);
    }
  }

  std::string_view rest;
  bool is_sound = true;
};

template <typename Layout, typename T>
std::string Pack(const T& value) {
  Packer<Layout> packer;
  packer.bytes.reserve(1024);
  packer(value);
  return std::move(packer.bytes);
}

// Nothing for bytes that Pack did not make.
template <typename Layout, typename T>
std::optional<T> Unpack(std::string_view bytes) {
  Unpacker<Layout> unpacker{bytes};
  std::optional<T> value(std::in_place);
  unpacker(*value);
  if (!unpacker.is_sound || !unpacker.rest.empty()) value.reset();
  return value;
}

}  // namespace rigwatch::sources::packing
