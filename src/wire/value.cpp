#include "wire/value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace rigwatch::wire {
namespace {

constexpr std::array<std::uint64_t, 10> kPowersOfTen = {
    1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

char* WriteDouble(double number, char* out) {
  if (std::isfinite(number)) return std::to_chars(out, out + Value::kLongestTextBytes, number).ptr;
  std::string_view word = "NaN";
  if (std::isinf(number)) word = number > 0 ? "+Inf" : "-Inf";
  return std::ranges::copy(word, out).out;
}

}  // namespace

Value Value::Whole(double number) {
  constexpr double kLargest = 9e18;
  const bool is_whole =
      std::abs(number) <= kLargest && static_cast<double>(static_cast<std::int64_t>(number)) == number;
  return is_whole ? Decimal(static_cast<std::int64_t>(number), 0) : Value(number);
}

Value Value::Scaled(double number, double factor) {
  const double product = number * factor;
  const double nearest =
      std::abs(product) < 9e18
          ? static_cast<double>(static_cast<std::int64_t>(product + std::copysign(0.5, product)))
          : product;
  return Whole(std::abs(product - nearest) <= std::abs(product) * 1e-12 ? nearest : product);
}

double Value::AsDouble() const {
  if (type_ == Type::kDouble) return std::bit_cast<double>(bits_);
  const double magnitude = static_cast<double>(bits_) / static_cast<double>(kPowersOfTen[places_]);
  return negative_ ? -magnitude : magnitude;
}

char* Value::WriteLongerText(char* out) const {
  if (type_ == Type::kDouble) return WriteDouble(std::bit_cast<double>(bits_), out);
  char* const limit = out + kLongestTextBytes;
  if (negative_) *out++ = '-';
  if (places_ == 0) return std::to_chars(out, limit, bits_).ptr;

  out = std::to_chars(out, limit, bits_ / kPowersOfTen[places_]).ptr;
  std::uint64_t fraction = bits_ % kPowersOfTen[places_];
  if (fraction == 0) return out;
  *out++ = '.';
  int digits = places_;
  for (; fraction % 10 == 0; fraction /= 10) --digits;
  for (int i = digits - 1; i >= 0; --i, fraction /= 10) out[i] = static_cast<char>('0' + (fraction % 10));
  return out + digits;
}

}  // namespace rigwatch::wire
