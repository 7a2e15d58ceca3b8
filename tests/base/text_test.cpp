#include "base/text.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/clock.h"
#include "base/name_filter.h"
#include "base/utf8.h"
#include "support/property.h"

namespace rigwatch {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(Utf8, AcceptsTheEndsOfEachRange) {
  for (const std::string_view text : {"", "\x7F", "\xC2\x80", "\xDF\xBF", "\xE0\xA0\x80", "\xED\x9F\xBF",
                                      "\xEE\x80\x80", "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(IsValidUtf8(text)) << ToPrintable(text);
    EXPECT_EQ(ToValidUtf8(text), text);
  }
}

TEST(Utf8, RefusesOverlongSurrogateOversizedAndCutSequences) {
  for (const std::string_view text :
       {"\x80", "\xC0\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80", "\xED\xBF\xBF",
        "\xF4\x90\x80\x80", "\xF5\x80\x80\x80", "\xE2\x82", "\xC3("}) {
    EXPECT_FALSE(IsValidUtf8(text)) << ToPrintable(text);
  }
}

TEST(Utf8, RepairNamesEachStrayByte) {
  EXPECT_EQ(ToValidUtf8("caf\xE9 é"), "caf�e9 é");
  EXPECT_EQ(ToValidUtf8("�"), "�ef�bf�bd");
}

// What can be undone is injective, so two names never become one series.
TEST(Utf8, RepairIsValidAndCanBeUndone) {
  test::ForAll([] {
    const std::string bytes = test::AnyBytes();
    const std::string repaired = ToValidUtf8(bytes);
    EXPECT_TRUE(IsValidUtf8(repaired));
    EXPECT_EQ(NeedsUtf8Repair(bytes), repaired != bytes);

    std::string undone;
    for (std::string_view rest = repaired; !rest.empty();) {
      const bool is_marked = rest.starts_with("�");
      undone +=
          is_marked ? static_cast<char>(ParseInteger<int>(rest.substr(3, 2), 16).value()) : rest.front();
      rest.remove_prefix(is_marked ? 5 : 1);
    }
    EXPECT_EQ(undone, bytes);
  });
}

TEST(ToPrintable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(ToPrintable("a\n\x1B[2J\x7F\0"sv), R"(a\x0a\x1b[2J\x7f\x00)");
  EXPECT_EQ(ToPrintable("\xC2\x9B\xFF"), R"(\xc2\x9b\xff)");
  EXPECT_EQ(ToPrintable("température 温度"), "température 温度");
}

TEST(ParseInteger, TakesTheWholeTextWithinTheRangeOfItsType) {
  EXPECT_EQ(ParseInteger<std::uint64_t>("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(ParseInteger<std::int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(ParseInteger<int>("ff", 16), 255);
  for (const std::string_view text : {"", "-1", "+1", " 1", "1 ", "1.0", "0x1", "18446744073709551616"})
    EXPECT_EQ(ParseInteger<std::uint64_t>(text), std::nullopt) << text;
}

TEST(ParseDouble, TakesTheSpellingsOfPrometheusAndNoOthers) {
  EXPECT_EQ(ParseDouble("+1.5e3"), 1500);
  EXPECT_EQ(ParseDouble("-.25"), -0.25);
  EXPECT_EQ(ParseDouble("+Inf"), INFINITY);
  EXPECT_TRUE(std::isnan(ParseDouble("NaN").value_or(0)));
  for (const std::string_view text : {"", "+", "+-1", "++1", "1,5", "1 ", "1e", "1e999"})
    EXPECT_EQ(ParseDouble(text), std::nullopt) << text;
}

TEST(SplitList, TrimsItemsAndDropsEmptyOnes) {
  EXPECT_THAT(SplitList(" cpu, ,load ,,a b,"), ElementsAre("cpu", "load", "a b"));
}

TEST(NearestWord, FindsWhatWasMeantOrNothing) {
  const std::vector<std::string> words = {"listen", "memory", "filesystem", "netstat", "network"};
  const std::vector<std::pair<std::string, std::optional<std::string>>> cases = {
      {"lisen", "listen"}, {"memroy", "memory"},         {"NETWORK", "network"}, {"netstats", "netstat"},
      {"mem", "memory"},   {"listen_address", "listen"}, {"gpu", std::nullopt},  {"", std::nullopt}};
  for (const auto& [typed, meant] : cases) EXPECT_EQ(NearestWord(typed, words), meant) << typed;
}

TEST(NameFilter, ExcludesWholeNamesAndLetsAStarCrossSlashes) {
  const NameFilter filter{.exclude = {"/dev/*", "loop[0-9]"}};
  EXPECT_FALSE(filter.Allows("/dev/a/b"));
  EXPECT_FALSE(filter.Allows("loop1"));
  EXPECT_TRUE(filter.Allows("loop10"));
  EXPECT_TRUE(filter.Allows("/devices"));
  EXPECT_TRUE(NameFilter().Allows("\xFF"));
}

TEST(NameFilter, AnIncludeListDecidesAlone) {
  const NameFilter filter{.include = {"eth*"}, .exclude = {"eth0"}};
  EXPECT_TRUE(filter.Allows("eth0"));
  EXPECT_TRUE(filter.Allows("eth\xFF"));
  EXPECT_FALSE(filter.Allows("lo"));
}

TEST(FormatTimestamp, IsUtcCutToTheMillisecond) {
  EXPECT_EQ(FormatTimestamp(0), "1970-01-01T00:00:00.000Z");
  EXPECT_EQ(FormatTimestamp(1'709'251'199'999'999'999), "2024-02-29T23:59:59.999Z");
}

}  // namespace
}  // namespace rigwatch
