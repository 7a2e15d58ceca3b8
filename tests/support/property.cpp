#include "support/property.h"

#include <gtest/gtest-spi.h>
#include <rapidcheck.h>

#include <array>
#include <sstream>

namespace rigwatch::test {

void ForAll(const std::function<void()>& property) {
  const auto result = rc::detail::checkTestable([&] {
    testing::TestPartResultArray failures;
    {
      const testing::ScopedFakeTestPartResultReporter intercept(&failures);
      property();
    }
    if (failures.size() > 0) RC_FAIL(testing::PrintToString(failures.GetTestPartResult(0)));
  });
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  FAIL() << message.str();
}

std::uint64_t AnyBetween(std::uint64_t least, std::uint64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

std::uint64_t AnyNumber(unsigned most_bits) {
  const std::uint64_t bits = AnyBetween(1, most_bits);
  return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()) >> (64 - bits);
}

std::string AnyBytes() {
  constexpr auto kPieces =
      std::to_array<std::string_view>({"a", "ff", "\"", "\\", "\n", " ", "_", "(", ")", "é", "€", "\uFFFD",
                                       "\xFF", "\xC3", "\xE2\x82", "\xED\xA0\x80", "\xF0\x9F\x94\xA5"});
  return AnyJumbleOf(kPieces);
}

std::string AnyJumbleOf(std::span<const std::string_view> pieces) {
  std::string bytes;
  for (std::uint64_t left = AnyNumber(6); left > 0; --left) {
    // One draw for each piece: a fifth of them are single bytes.
    const std::uint64_t choice = AnyBetween(0, 1279);
    if (choice < 1024) {
      bytes += pieces[choice % pieces.size()];
    } else {
      bytes += static_cast<char>(choice - 1024);
    }
  }
  return bytes;
}

}  // namespace rigwatch::test
