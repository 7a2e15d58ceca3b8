#include "wire/series_table.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "support/property.h"

namespace rigwatch::wire {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string Text(Value value) {
  std::array<char, Value::kLongestTextBytes> room{};
  return {room.data(), value.WriteText(room.data())};
}

std::vector<double> Values(std::span<const Point> points) {
  std::vector<double> values;
  for (const Point& point : points) values.push_back(point.value.AsDouble());
  return values;
}

TEST(Value, IsSpelledExactlyAndBriefly) {
  const std::vector<std::pair<Value, std::string>> cases = {{0, "0"},
                                                            {10, "10"},
                                                            {-9, "-9"},
                                                            {UINT64_MAX, "18446744073709551615"},
                                                            {INT64_MIN, "-9223372036854775808"},
                                                            {Value::Decimal(7, 2), "0.07"},
                                                            {Value::Decimal(1500, 3), "1.5"},
                                                            {Value::Decimal(2000, 3), "2"},
                                                            {Value::Decimal(-5, 9), "-0.000000005"},
                                                            {0.1, "0.1"},
                                                            {1e21, "1e+21"},
                                                            {std::nan(""), "NaN"},
                                                            {HUGE_VAL, "+Inf"},
                                                            {-HUGE_VAL, "-Inf"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(Text(value), text);
}

TEST(Value, AnyDoubleSurvivesItsText) {
  test::ForAll([] {
    const auto number = std::bit_cast<double>(test::AnyNumber() ^ (test::AnyBetween(0, 0xFFF) << 52));
    EXPECT_THAT(ParseDouble(Text(number)), testing::Optional(testing::NanSensitiveDoubleNear(number, 0)));
  });
}

TEST(Value, AnyDecimalKeepsEveryDigit) {
  test::ForAll([] {
    const auto number = static_cast<std::int64_t>(test::AnyNumber(63)) * (test::OneIn(2) ? -1 : 1);
    const auto places = static_cast<std::uint8_t>(test::AnyBetween(0, 9));
    const Value value = Value::Decimal(number, places);
    const std::string text = Text(value);
    std::string_view fraction = text;
    std::string digits(TakeUntil(fraction, '.'));
    ASSERT_LE(fraction.size(), places);
    digits.append(fraction).append(places - fraction.size(), '0');
    EXPECT_EQ(ParseInteger<std::int64_t>(digits), number);
    EXPECT_DOUBLE_EQ(ParseDouble(text).value(), value.AsDouble());
  });
}

TEST(Value, IsAnInt64OnlyWhereItFits) {
  EXPECT_TRUE(Value(INT64_MIN).IsInt64());
  EXPECT_EQ(Value(INT64_MIN).AsInt64(), INT64_MIN);
  EXPECT_FALSE(Value(std::uint64_t{1} << 63).IsInt64());
  EXPECT_FALSE(Value::Decimal(15, 1).IsInt64());
}

TEST(Value, AProductThatOverflowsBecomesADouble) {
  EXPECT_EQ(Text(*Times(std::optional<std::int64_t>(-3), 512)), "-1536");
  EXPECT_EQ(Times(std::optional(std::uint64_t{1} << 63), 512)->AsDouble(), 0x1p72);
}

TEST(LabelSets, HandlesAreEqualJustWhenTheListsAre) {
  test::ForAll([] {
    LabelSets sets;
    std::map<std::pair<std::string, std::string>, LabelSet> handles;
    for (int i = 0; i < 4; ++i) {
      const std::string first = test::AnyBytes();
      // Enough to make the table grow, with repeats on both sides of that.
      for (int j = 0; j < 30; ++j) {
        const std::string second = std::to_string(j % 20);
        const LabelSet handle = sets.Intern(std::array<Attribute, 2>{{{"a", first}, {"b", second}}});
        ASSERT_EQ(handles.try_emplace({first, second}, handle).first->second, handle);
      }
    }
    EXPECT_EQ(sets.size(), handles.size() + 1);
  });
}

TEST(LabelSets, StoreIntegersInDecimalAndTextAsValidUtf8) {
  LabelSets sets;
  EXPECT_EQ(sets.Intern({}), LabelSet::kEmpty);
  std::vector<std::string> labels;
  sets.ForEach(sets.Intern(std::array<Attribute, 3>{{{"n", INT64_MIN}, {"name", "x\xFF"}, {"none", ""}}}),
               [&](const Label& label) {
                 labels.push_back(Format("{}={} {}", label.key, label.text, label.is_integer));
               });
  EXPECT_THAT(labels, ElementsAre("n=-9223372036854775808 true", "name=x�ff false", "none= false"));
}

class Table : public testing::Test {
 protected:
  Table() { Restart(); }
  void Restart() {
    table_.Clear();
    table_.BeginResource({});
  }
  LabelSet Device(int number) { return table_.Intern({{"device", number}}); }

  SeriesTable table_{Naming::kPrometheus, 5};
  Family& family_ = table_.Declare({.name = "declared"});
};

TEST_F(Table, KeepsTheFirstPointOfEachSeriesInOrder) {
  const LabelSet one = Device(1);
  const LabelSet two = Device(2);
  family_.Add(two, 10);
  family_.Add(one, 20);
  family_.Add(two, 30);
  family_.Add({two, one}, 40);
  family_.Add(one, 50);
  table_.Finish();
  EXPECT_THAT(Values(family_.points()), ElementsAre(10, 20, 40));
  EXPECT_EQ(table_.dropped_points(), 2);
}

TEST_F(Table, CountsPointsPastItsLimitAndStartsAfreshWhenCleared) {
  for (int i = 0; i < 8; ++i) family_.Add(Device(i), i);
  family_.AddHistogram(Device(8), {});
  table_.Finish();
  EXPECT_THAT(Values(family_.points()), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(table_.dropped_points(), 4);

  Restart();
  family_.Add({}, 7);
  EXPECT_THAT(Values(family_.points()), ElementsAre(7));
  EXPECT_EQ(table_.dropped_points(), 0);
}

TEST_F(Table, AnUnknownReadingGivesNoPointAndNoFamily) {
  family_.Add({}, std::optional<double>());
  int families = 0;
  table_.ForEachFamily([&](const Family&) { ++families; });
  EXPECT_EQ(families, 0);
}

TEST_F(Table, ANameIsDeclaredOnce) { EXPECT_THROW(table_.Declare({.name = "declared"}), std::logic_error); }

TEST_F(Table, ASuppliedNameHasOneKindInEachFilling) {
  EXPECT_EQ(table_.FindOrAdd("declared", Kind::kCounter, ""), nullptr);
  Family* const supplied = table_.FindOrAdd("supplied", Kind::kGauge, "old");
  supplied->Add({}, 1);
  EXPECT_TRUE(table_.IsTaken("supplied"));
  EXPECT_EQ(table_.FindOrAdd("supplied", Kind::kGauge, "other"), supplied);
  EXPECT_EQ(table_.FindOrAdd("supplied", Kind::kCounter, ""), nullptr);
  EXPECT_EQ(table_.dropped_points(), 2);

  Restart();
  EXPECT_FALSE(table_.IsTaken("supplied"));
  EXPECT_TRUE(table_.IsTaken("declared"));
  const Family* const changed = table_.FindOrAdd("supplied", Kind::kCounter, "new");
  ASSERT_NE(changed, nullptr);
  EXPECT_EQ(changed->kind(), Kind::kCounter);
  EXPECT_EQ(changed->help(), "new");
}

TEST_F(Table, EachResourceHasItsOwnPoints) {
  family_.Add(Device(1), 1);
  table_.BeginResource({});
  table_.BeginResource({});
  family_.Add(Device(2), 2);
  family_.Add(Device(1), 3);
  table_.Finish();
  EXPECT_THAT(Values(family_.PointsOf(0)), ElementsAre(1));
  EXPECT_THAT(Values(family_.PointsOf(1)), IsEmpty());
  EXPECT_THAT(Values(family_.PointsOf(2)), ElementsAre(2, 3));
}

TEST_F(Table, AHistogramStaysWithItsPointWhenADuplicateIsDropped) {
  family_.AddHistogram(Device(1), {.sum = 1});
  family_.AddHistogram(Device(1), {.sum = 2});
  family_.AddHistogram(Device(2), {.sum = 3}, 77);
  table_.Finish();
  ASSERT_EQ(family_.points().size(), 2);
  EXPECT_EQ(family_.HistogramOf(family_.points()[0]).sum, 1);
  EXPECT_EQ(family_.HistogramOf(family_.points()[1]).sum, 3);
  EXPECT_EQ(family_.points()[1].start_unix_ns, 77);
}

}  // namespace
}  // namespace rigwatch::wire
