#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "wire/family.h"

namespace rigwatch::wire {

// How OpenTelemetry names become Prometheus names. These match Prometheus's own OTLP receiver, so that a
// series has one name whether it was scraped or pushed.
enum class Translation : std::uint8_t {
  kUnderscoresWithSuffixes,
  kUnderscoresWithoutSuffixes,
  kUtf8WithSuffixes,
  kNone,
};
inline constexpr auto kTranslationNames =
    std::to_array<std::string_view>({"UnderscoreEscapingWithSuffixes", "UnderscoreEscapingWithoutSuffixes",
                                     "NoUTF8EscapingWithSuffixes", "NoTranslation"});

constexpr bool UsesUnderscores(Translation translation) {
  return translation == Translation::kUnderscoresWithSuffixes ||
         translation == Translation::kUnderscoresWithoutSuffixes;
}

Result<std::string> TranslateMetricName(std::string_view name, std::string_view unit, Kind kind,
                                        Translation translation, std::string_view name_space = {});

// The defaults are those of Prometheus.
struct LabelRules {
  bool keep_repeated_underscores = true;
  bool prefix_leading_underscore = true;
};
Result<std::string> TranslateLabelName(std::string_view key, Translation translation, LabelRules rules = {});

// "bytes" for "By", "bytes_per_second" for "By/s"; empty for a unit that adds nothing to a name.
std::string UnitSuffix(std::string_view unit);

// What a scraper asks to be done with a name outside the classic character set.
enum class Escaping : std::uint8_t { kUnderscores, kAllowUtf8, kDots, kValues };
inline constexpr auto kEscapingNames =
    std::to_array<std::string_view>({"underscores", "allow-utf-8", "dots", "values"});

enum class NameRole : std::uint8_t { kMetric, kLabel };  // a label's name may not hold a colon
bool IsClassicName(std::string_view name, NameRole role);
std::string EscapeName(std::string_view name, NameRole role, Escaping escaping);

}  // namespace rigwatch::wire
