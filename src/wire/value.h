#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace rigwatch::wire {

// A sample's number. The kernel counts in whole ticks, milliseconds and millidegrees, and keeping them as
// integers with a decimal point makes them exact in text and several times cheaper to print than a double.
class Value {
 public:
  enum class Type : std::uint8_t { kInteger, kDecimal, kDouble };

  static constexpr std::size_t kLongestTextBytes = 32;

  Value(double number) : bits_(std::bit_cast<std::uint64_t>(number)), type_(Type::kDouble) {}
  template <std::unsigned_integral Integer>
  Value(Integer number) : bits_(number) {}
  template <std::signed_integral Integer>
  Value(Integer number)
      : bits_(number < 0 ? 0 - static_cast<std::uint64_t>(number) : static_cast<std::uint64_t>(number)),
        negative_(number < 0) {}

  // `number` divided by ten to the power of `places`, which is at most 9.
  template <std::integral Integer>
  static Value Decimal(Integer number, std::uint8_t places) {
    Value value(number);
    value.type_ = Type::kDecimal;
    value.places_ = places;
    return value;
  }

  // A double that is printed as an integer if it is one, which is quicker and has no exponent.
  static Value Whole(double number);
  // `number` times `factor`, taken to be whole if it nearly is, so that 0.57 as a percentage is 57 and
  // not 56.99999999999999.
  static Value Scaled(double number, double factor);

  Type type() const { return type_; }
  double AsDouble() const;
  bool IsInt64() const {
    return type_ == Type::kInteger && bits_ <= std::uint64_t{INT64_MAX} + (negative_ ? 1 : 0);
  }
  std::int64_t AsInt64() const { return static_cast<std::int64_t>(negative_ ? 0 - bits_ : bits_); }

  // Writes the number as Prometheus spells it, and returns the end. Needs kLongestTextBytes of room.
  char* WriteText(char* out) const {
    if (type_ == Type::kInteger && bits_ < 10 && !negative_) {
      *out = static_cast<char>('0' + bits_);
      return out + 1;
    }
    return WriteLongerText(out);
  }

 private:
  char* WriteLongerText(char* out) const;

  std::uint64_t bits_;  // the magnitude, or a double's bits
  Type type_ = Type::kInteger;
  bool negative_ = false;
  std::uint8_t places_ = 0;
};

}  // namespace rigwatch::wire
