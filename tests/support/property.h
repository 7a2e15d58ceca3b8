#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

// RapidCheck behind plain functions, so that its heavy headers are compiled once.
namespace rigwatch::test {

// Runs `property` on many cases, and shrinks the first that fails. The property draws its inputs from the
// functions below, and checks with GoogleTest's own EXPECT and ASSERT.
void ForAll(const std::function<void()>& property);

// Both ends are included.
std::uint64_t AnyBetween(std::uint64_t least, std::uint64_t most);
inline bool OneIn(std::uint64_t cases) { return AnyBetween(1, cases) == cases; }

// Of any width up to `most_bits`, so that short numbers are as likely as long ones.
std::uint64_t AnyNumber(unsigned most_bits = 64);

// Any bytes, with more than their share of quotes, line ends and pieces of UTF-8.
std::string AnyBytes();

// A jumble of `pieces` and single bytes, which reaches further into a parser than noise does.
std::string AnyJumbleOf(std::span<const std::string_view> pieces);

}  // namespace rigwatch::test
