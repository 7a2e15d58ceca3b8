#include "wire/prometheus_names.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"

namespace rigwatch::wire {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

constexpr auto kUnitWords = std::to_array<Spelling>({
    {"d", "days"},          {"h", "hours"},
    {"min", "minutes"},     {"s", "seconds"},
    {"ms", "milliseconds"}, {"us", "microseconds"},
    {"ns", "nanoseconds"},  {"By", "bytes"},
    {"KiBy", "kibibytes"},  {"MiBy", "mebibytes"},
    {"GiBy", "gibibytes"},  {"TiBy", "tibibytes"},
    {"KBy", "kilobytes"},   {"MBy", "megabytes"},
    {"GBy", "gigabytes"},   {"TBy", "terabytes"},
    {"m", "meters"},        {"V", "volts"},
    {"A", "amperes"},       {"J", "joules"},
    {"W", "watts"},         {"g", "grams"},
    {"Cel", "celsius"},     {"Hz", "hertz"},
    {"%", "percent"},       {"1", ""},
});
constexpr auto kDivisorWords = std::to_array<Spelling>({
    {"s", "second"},
    {"m", "minute"},
    {"h", "hour"},
    {"d", "day"},
    {"w", "week"},
    {"mo", "month"},
    {"y", "year"},
});

std::string_view SpellOut(std::string_view symbol, std::span<const Spelling> words) {
  symbol = Trim(symbol);
  if (symbol.find_first_of("{}") != std::string_view::npos) return {};
  const auto found = std::ranges::find(words, symbol, &Spelling::first);
  return found == words.end() ? symbol : found->second;
}

struct UnitWords {
  std::string main;
  std::string per;
};

UnitWords SpellUnit(std::string_view unit) {
  UnitWords words{.main = std::string(SpellOut(TakeUntil(unit, '/'), kUnitWords))};
  if (const std::string_view divisor = SpellOut(unit, kDivisorWords); !divisor.empty()) {
    words.per = Format("per_{}", divisor);
  }
  return words;
}

constexpr bool IsWordCharacter(char c) { return IsAlphanumeric(c) || c == ':'; }
constexpr bool IsNameCharacter(char c) { return IsWordCharacter(c) || c == '_'; }

std::vector<std::string> RunsOf(std::string_view text, bool (*belongs)(char)) {
  std::vector<std::string> runs;
  bool in_run = false;
  for (const char c : text) {
    if (belongs(c) && !in_run) runs.emplace_back();
    in_run = belongs(c);
    if (in_run) runs.back() += c;
  }
  return runs;
}

// Keeps a trailing `_` where the unit ends in a character that no name may hold, as Prometheus does.
std::string CleanUnit(std::string_view unit) {
  std::string clean = Join(RunsOf(unit, IsWordCharacter), "_");
  if (!clean.empty() && !IsWordCharacter(unit.back())) clean += '_';
  return clean;
}

std::string WithoutTrailingUnderscore(std::string text) {
  if (text.ends_with('_')) text.pop_back();
  return text;
}

std::string_view FinalWord(std::string_view unit, Kind kind) {
  if (kind == Kind::kCounter) return "total";
  return kind == Kind::kGauge && unit == "1" ? "ratio" : "";
}

std::string UnderscoresWithSuffixes(std::string_view name, std::string_view unit, Kind kind) {
  std::vector<std::string> words = RunsOf(name, IsWordCharacter);
  const UnitWords spelled = SpellUnit(unit);
  std::string main = CleanUnit(spelled.main);
  std::string per = WithoutTrailingUnderscore(CleanUnit(spelled.per));
  if (per == "per") per.clear();
  if (std::ranges::find(words, main) != words.end()) main.clear();
  if (!per.empty()) main = WithoutTrailingUnderscore(std::move(main));
  if (!main.empty()) words.push_back(main);
  if (!per.empty()) words.push_back(per);
  if (const std::string_view last = FinalWord(unit, kind); !last.empty()) {
    std::erase(words, last);
    words.emplace_back(last);
  }
  return Join(words, "_");
}

std::string Utf8WithSuffixes(std::string_view name, std::string_view unit, Kind kind) {
  const UnitWords spelled = SpellUnit(unit);
  const std::array<std::string_view, 2> endings = {FinalWord(unit, kind), spelled.per};
  for (const std::string_view ending : endings) {
    if (!ending.empty() && name.size() > ending.size() + 1 && name.ends_with(ending))
      name.remove_suffix(ending.size() + 1);
  }
  std::string result(name);
  if (!name.ends_with(spelled.main)) result += "_" + spelled.main;
  for (const std::string_view ending : {endings[1], endings[0]}) {
    if (!ending.empty()) result += Format("_{}", ending);
  }
  return result;
}

bool IsOnlyUnderscores(std::string_view text) {
  return text.find_first_not_of('_') == std::string_view::npos;
}

// Takes one character off `text`; a stray byte counts as U+FFFD.
char32_t TakeCodePoint(std::string_view& text) {
  const CodePoint point = FirstCodePoint(text);
  text.remove_prefix(std::max<std::size_t>(point.size_bytes, 1));
  return point.size_bytes == 0 ? U'\uFFFD' : point.value;
}

bool IsClassicCharacter(char32_t point, NameRole role, bool is_first) {
  if (point >= 0x80) return false;
  const auto c = static_cast<char>(point);
  return IsLetter(c) || c == '_' || (c == ':' && role == NameRole::kMetric) || (IsDigit(c) && !is_first);
}

}  // namespace

Result<std::string> TranslateMetricName(std::string_view name, std::string_view unit, Kind kind,
                                        Translation translation, std::string_view name_space) {
  std::string result;
  switch (translation) {
    case Translation::kUnderscoresWithSuffixes:
      result = UnderscoresWithSuffixes(name, unit, kind);
      break;
    case Translation::kUnderscoresWithoutSuffixes:
      result = Join(RunsOf(name, IsNameCharacter), "_");
      break;
    case Translation::kUtf8WithSuffixes:
      result = Utf8WithSuffixes(name, unit, kind);
      break;
    case Translation::kNone:
      result = name;
      break;
  }
  if (!UsesUnderscores(translation)) return name_space.empty() ? result : Format("{}_{}", name_space, result);

  if (!name_space.empty()) result = Format("{}_{}", Join(RunsOf(name_space, IsNameCharacter), "_"), result);
  if (result.empty() || (IsOnlyUnderscores(result) && result != name)) {
    return Error{Format("the metric name \"{}\" has no Prometheus form", name)};
  }
  return IsDigit(result.front()) ? "_" + result : result;
}

Result<std::string> TranslateLabelName(std::string_view key, Translation translation, LabelRules rules) {
  std::string label;
  if (UsesUnderscores(translation)) {
    const bool keeps_its_ends =
        !rules.keep_repeated_underscores && key.size() >= 4 && key.starts_with("__") && key.ends_with("__");
    for (std::string_view rest = keeps_its_ends ? key.substr(2, key.size() - 4) : key; !rest.empty();) {
      const char32_t point = TakeCodePoint(rest);
      if (point < 0x80 && IsAlphanumeric(static_cast<char>(point))) {
        label += static_cast<char>(point);
      } else if (rules.keep_repeated_underscores || !label.ends_with('_')) {
        label += '_';
      }
    }
    if (keeps_its_ends) label = Format("__{}__", label);
  } else {
    label = key;
  }
  if (UsesUnderscores(translation) && !label.empty()) {
    if (IsDigit(label.front())) return "key_" + label;
    if (rules.prefix_leading_underscore && label.starts_with('_') && !label.starts_with("__"))
      return "key" + label;
  }
  if (IsOnlyUnderscores(label)) return Error{Format("the attribute \"{}\" has no Prometheus form", key)};
  return label;
}

std::string UnitSuffix(std::string_view unit) {
  const UnitWords spelled = SpellUnit(unit);
  return Join(RunsOf(spelled.main + " " + spelled.per, IsWordCharacter), "_");
}

bool IsClassicName(std::string_view name, NameRole role) {
  return !name.empty() && !IsDigit(name.front()) && std::ranges::all_of(name, [&](char c) {
    return IsClassicCharacter(static_cast<unsigned char>(c), role, false);
  });
}

std::string EscapeName(std::string_view name, NameRole role, Escaping escaping) {
  if (escaping == Escaping::kAllowUtf8 || IsClassicName(name, role)) return std::string(name);
  std::string escaped = escaping == Escaping::kValues ? "U__" : "";
  for (bool is_first = true; !name.empty(); is_first = false) {
    const char32_t point = TakeCodePoint(name);
    if (point != '_' && IsClassicCharacter(point, role, is_first)) {
      escaped += static_cast<char>(point);
    } else if (escaping == Escaping::kUnderscores) {
      escaped += '_';
    } else if (escaping == Escaping::kDots) {
      escaped += point == '.' ? "_dot_" : "__";
    } else {
      escaped += point == '_' ? "__" : Format("_{:x}_", static_cast<std::uint32_t>(point));
    }
  }
  return escaped;
}

}  // namespace rigwatch::wire
