#include "wire/prometheus_names.h"

#include <gtest/gtest.h>

#include <iostream>

#include "base/files.h"
#include "base/text.h"
#include "support/property.h"

namespace rigwatch::wire {
namespace {

using enum Translation;

constexpr std::array kTranslations = {kUnderscoresWithSuffixes, kUnderscoresWithoutSuffixes,
                                      kUtf8WithSuffixes, kNone};

std::string OrEmpty(const Result<std::string>& name) { return name ? *name : ""; }

TEST(MetricNames, UnderEachStrategy) {
  struct Case {
    std::string_view name;
    std::string_view unit;
    Kind kind;
    std::array<std::string_view, 4> translated;  // empty where it is refused
  };
  const std::vector<Case> cases = {
      {"pump.work",
       "J",
       Kind::kCounter,
       {"pump_work_joules_total", "pump_work", "pump.work_joules_total", "pump.work"}},
      {"pump.load", "1", Kind::kGauge, {"pump_load_ratio", "pump_load", "pump.load_ratio", "pump.load"}},
      {"pump.on", "1", Kind::kUpDownCounter, {"pump_on", "pump_on", "pump.on", "pump.on"}},
      {"flow", "{drop}/s", Kind::kGauge, {"flow_per_second", "flow", "flow_per_second", "flow"}},
      {"fan", "rpm", Kind::kGauge, {"fan_rpm", "fan", "fan_rpm", "fan"}},
      {"total.bytes.in",
       "By",
       Kind::kCounter,
       {"bytes_in_total", "total_bytes_in", "total.bytes.in_bytes_total", "total.bytes.in"}},
      {"5v__rail", "", Kind::kGauge, {"_5v_rail", "_5v__rail", "5v__rail", "5v__rail"}},
      {"...", "", Kind::kGauge, {"", "", "...", "..."}},
  };
  for (const auto& [name, unit, kind, translated] : cases) {
    for (std::size_t i = 0; i < kTranslations.size(); ++i)
      EXPECT_EQ(OrEmpty(TranslateMetricName(name, unit, kind, kTranslations[i])), translated[i])
          << kTranslationNames[i];
  }
}

TEST(LabelNames, FollowPrometheusDefaults) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"rack.row", "rack_row"}, {"a..b:c", "a__b_c"}, {"4u", "key_4u"},
      {"_own", "key_own"},      {"größe", "gr__e"},   {"..", ""}};
  for (const auto& [key, label] : cases) {
    EXPECT_EQ(OrEmpty(TranslateLabelName(key, kUnderscoresWithSuffixes)), label);
    EXPECT_EQ(OrEmpty(TranslateLabelName(key, kNone)), key);
  }
}

TEST(Names, AnyBytesBecomeAClassicNameOrAreRefused) {
  test::ForAll([] {
    const std::string name = test::AnyBytes();
    const std::string unit = test::AnyBytes();
    for (const Translation translation : {kUnderscoresWithSuffixes, kUnderscoresWithoutSuffixes}) {
      const auto metric = TranslateMetricName(name, unit, Kind::kCounter, translation);
      EXPECT_TRUE(!metric || IsClassicName(*metric, NameRole::kMetric)) << *metric;
      const auto label = TranslateLabelName(name, translation);
      EXPECT_TRUE(!label || IsClassicName(*label, NameRole::kLabel)) << *label;
    }
    for (const Escaping escaping : {Escaping::kUnderscores, Escaping::kDots, Escaping::kValues})
      EXPECT_TRUE(IsClassicName(EscapeName(name + "x", NameRole::kLabel, escaping), NameRole::kLabel));
  });
}

// What Prometheus's own translator gives. The tables are not part of this repository.
class ReferenceTable : public testing::Test {
 protected:
  using Row = std::vector<std::string>;
  static constexpr const char* kDirectory = "../shared/data/names/";

  void SetUp() override {
    if (IsDirectory(kDirectory)) return;
    // A brief run does not print GoogleTest's own reason.
    std::cout << "skipped: the reference tables are not in " << kDirectory << '\n';
    GTEST_SKIP();
  }

  // Without comments and the line of headings, which is the first in every table.
  static std::vector<Row> Rows(const std::string& file, std::size_t columns) {
    const std::string contents = *ReadFile(kDirectory + file, 1 << 20);
    std::string_view text = contents;
    TakeUntil(text, '\n');
    std::vector<Row> rows;
    while (!text.empty()) {
      std::string_view line = TakeUntil(text, '\n');
      if (line.starts_with('#')) continue;
      for (std::string& cell : rows.emplace_back(columns)) cell = TakeUntil(line, '\t');
    }
    EXPECT_GT(rows.size(), 10);
    return rows;
  }

  static Kind KindNamed(std::string_view name) {
    for (const Kind kind :
         {Kind::kCounter, Kind::kUpDownCounter, Kind::kGauge, Kind::kHistogram, Kind::kSummary}) {
      if (Name(kind) == name) return kind;
    }
    return Kind::kUntyped;
  }
};

TEST_F(ReferenceTable, OfStoredNames) {
  constexpr std::array kColumns = {kUnderscoresWithSuffixes, kUtf8WithSuffixes, kUnderscoresWithoutSuffixes,
                                   kNone};
  for (const Row& row : Rows("prometheus-names.tsv", 8)) {
    for (std::size_t i = 0; i < kColumns.size(); ++i) {
      const auto name = row[0] == "label"
                            ? TranslateLabelName(row[1], kColumns[i])
                            : TranslateMetricName(row[1], row[2], KindNamed(row[3]), kColumns[i]);
      EXPECT_EQ(OrEmpty(name), row[4 + i]) << Join(row, "|");
    }
  }
}

TEST_F(ReferenceTable, OfMetricNames) {
  for (const Row& row : Rows("otlptranslator-metrics.tsv", 7)) {
    const Translation translation =
        kTranslations.at(std::ranges::find(kTranslationNames, row[0]) - kTranslationNames.begin());
    const auto name = TranslateMetricName(row[2], row[3], KindNamed(row[4]), translation, row[1]);
    EXPECT_EQ(OrEmpty(name), row[5]) << Join(row, "|");
    EXPECT_EQ(static_cast<bool>(name), row[6] == "ok") << Join(row, "|");
  }
}

TEST_F(ReferenceTable, OfLabelNames) {
  constexpr std::array<LabelRules, 5> kColumns = {
      {{false, false}, {true, false}, {false, true}, {true, true}, {}}};
  for (const Row& row : Rows("otlptranslator-labels.tsv", 6)) {
    for (std::size_t i = 0; i < kColumns.size(); ++i) {
      if (row[1 + i] == "-") continue;
      const auto label = TranslateLabelName(row[0], i == 4 ? kNone : kUnderscoresWithSuffixes, kColumns[i]);
      EXPECT_EQ(label ? *label : "!error", row[1 + i]) << Join(row, "|");
    }
  }
}

}  // namespace
}  // namespace rigwatch::wire
