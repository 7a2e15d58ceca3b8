#include "apps/rigwatch/config_file.h"

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
// Its assertions fire on some malformed files, which it then goes on to refuse properly.
#define TOML_ASSERT(expression) static_cast<void>(0)
#undef NDEBUG
#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::app {
namespace {

constexpr std::int64_t kFormatVersion = 1;
constexpr std::size_t kLimitFileBytes = 64 << 10;
// The parser recurses once for each part of a dotted key.
constexpr std::size_t kLimitDotsInLine = 1000;

Result<Words> WordsOf(const toml::node& node, Shape shape) {
  switch (shape) {
    case Shape::kText:
      if (const auto* const text = node.as_string()) return Words{text->get()};
      return Error{"expected text in quotes"};
    case Shape::kInteger:
      if (const auto* const number = node.as_integer()) return Words{std::to_string(number->get())};
      return Error{"expected a whole number, without quotes"};
    case Shape::kNumber:
      if (node.is_number()) return Words{Format("{}", node.value_or(0.0))};
      return Error{"expected a number, without quotes"};
    case Shape::kSwitch:
      if (const auto* const flag = node.as_boolean()) return Words{flag->get() ? "true" : "false"};
      return Error{"expected true or false, without quotes"};
    case Shape::kList:
      break;
  }
  const Error not_a_list{R"(expected a list of texts, such as ["a", "b"])"};
  if (!node.is_array()) return not_a_list;
  Words words;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return not_a_list;
    words.push_back(item.as_string()->get());
  }
  return words;
}

// A key may be misspelled, or be right but under the wrong heading.
std::string SuggestKey(std::string_view key) {
  const auto last_part = [](std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); };
  std::vector<std::string> keys = {"version"};
  std::vector<std::string> last_parts = keys;
  for (const Setting& setting : AllSettings()) {
    keys.emplace_back(setting.key);
    last_parts.emplace_back(last_part(setting.key));
  }
  auto nearest = std::ranges::count(last_parts, last_part(key)) == 1 ? std::nullopt : NearestWord(key, keys);
  if (const auto part = nearest ? std::nullopt : NearestWord(last_part(key), last_parts)) {
    nearest = keys[std::ranges::find(last_parts, *part) - last_parts.begin()];
  }
  if (!nearest) return "; docs/configuration.md lists the keys";
  const bool belongs_at_top =
      nearest->find('.') == std::string::npos && key.find('.') != std::string_view::npos;
  return Format("; did you mean {}{}?", *nearest, belongs_at_top ? ", above the first [heading]" : "");
}

bool IsHeading(const std::string& key) {
  return std::ranges::any_of(AllSettings(),
                             [&](const Setting& setting) { return setting.key.starts_with(key + "."); });
}

class Walker {
 public:
  Walker(const std::string& path, Settings& settings) : path_(path), settings_(settings) {}

  void Walk(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      const toml::table* const inner = node.as_table();
      if (inner != nullptr && (IsHeading(key) || (!inner->empty() && Find(key) == nullptr))) {
        Walk(*inner, key + ".");
        continue;
      }
      const std::uint32_t line = name.source().begin.line;
      const std::string origin = Format("{}:{}: {}", path_, line, key);
      const auto words = Check(key, node);
      if (!words) {
        mistakes_.emplace(line, Format("{}: {}", origin, words.error().message));
      } else if (key != "version") {
        if (const auto applied = ApplyWords(*Find(key), *words, origin, settings_); !applied)
          mistakes_.emplace(line, applied.error().message);
      }
    }
  }

  const std::multimap<std::uint32_t, std::string>& mistakes() const { return mistakes_; }

 private:
  static const Setting* Find(const std::string& key) {
    const auto found = std::ranges::find(AllSettings(), key, &Setting::key);
    return found == AllSettings().end() ? nullptr : &*found;
  }

  static Result<Words> Check(const std::string& key, const toml::node& node) {
    if (key == "version") {
      if (node.value_exact<std::int64_t>() == kFormatVersion) return Words();
      return Error{Format("this release reads version {} of the file format", kFormatVersion)};
    }
    if (IsHeading(key)) return Error{Format("is a heading, written [{}]", key)};
    const Setting* const setting = Find(key);
    if (setting == nullptr) return Error{"no such key" + SuggestKey(key)};
    return WordsOf(node, setting->shape);
  }

  const std::string& path_;
  Settings& settings_;
  std::multimap<std::uint32_t, std::string> mistakes_;  // by line
};

Result<> CheckBeforeParsing(const std::string& path, std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.find('\0') != std::string_view::npos) {
    return Error{path + ": is UTF-16 or binary; save it as UTF-8"};
  }
  for (std::size_t line = 1; !text.empty(); ++line) {
    if (std::cmp_greater(std::ranges::count(TakeUntil(text, '\n'), '.'), kLimitDotsInLine)) {
      return Error{Format("{}:{}: more than the limit of {} dots in a line", path, line, kLimitDotsInLine)};
    }
  }
  return {};
}

// Only the key is shown, as the rest of the line may be a secret.
std::string KeyOnLine(std::string_view text, std::uint32_t line) {
  for (; line > 1; --line) TakeUntil(text, '\n');
  const std::string_view contents = TakeUntil(text, '\n');
  const std::string_view key = Trim(contents.substr(0, contents.find('=')));
  const bool is_key =
      key.size() < contents.size() && !key.empty() &&
      std::ranges::all_of(key, [](char c) { return IsAlphanumeric(c) || c == '_' || c == '.' || c == '-'; });
  return is_key && contents.find('=') != std::string_view::npos ? Format("{}: ", key) : "";
}

}  // namespace

Result<> ApplyConfigFile(const std::string& path, Settings& settings) {
  const auto text = ReadUserFile(path, kLimitFileBytes);
  if (!text) return text.error();
  if (auto checked = CheckBeforeParsing(path, *text); !checked) return checked;
  const toml::parse_result parsed = toml::parse(*text);
  if (!parsed) {
    const std::uint32_t line = parsed.error().source().begin.line;
    return Error{Format("{}:{}: {}not valid TOML: {}", path, line, KeyOnLine(*text, line),
                        parsed.error().description())};
  }
  Walker walker(path, settings);
  walker.Walk(parsed.table(), "");
  std::vector<std::string> lines;
  for (const auto& [line, mistake] : walker.mistakes()) lines.push_back(mistake);
  if (lines.empty()) return {};
  return Error{Join(lines, "\n")};
}

}  // namespace rigwatch::app
