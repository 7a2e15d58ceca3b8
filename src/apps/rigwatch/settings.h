#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "base/result.h"
#include "heads/exposition.h"
#include "net/address.h"
#include "net/http_server.h"
#include "sampler/sampler.h"

namespace rigwatch::app {

struct Settings {
  net::HostPort listen{"127.0.0.1", 9464};
  net::HttpLimits http;
  LogLevel log_level = LogLevel::kInfo;
  SamplerOptions sampler;
  heads::ExpositionOptions exposition;
  std::vector<std::string> excluded_disk_prefixes;
};

enum class Shape : std::uint8_t { kText, kList, kInteger, kSwitch };

// A setting's value as the user wrote it: the items of a list, or else one.
using Words = std::vector<std::string>;

// One setting, spelled once for the file, the environment and the command line.
struct Setting {
  std::string_view key;  // in the file; in capitals after RIGWATCH_ it is the variable
  Shape shape;
  Result<> (*apply)(const Words& words, Settings& settings);
  std::string_view flag;  // empty if it has none
  std::string_view placeholder;
  std::string_view help;
  bool is_only_for_serving = false;
  // Another collector's variable for the same thing. Ours wins over it.
  std::string_view foreign_variable;
};

std::span<const Setting> AllSettings();

std::string VariableName(const Setting& setting);

Result<> ApplyWords(const Setting& setting, const Words& words, Settings& settings);
// Applies a flag's or a variable's text, in which a list has commas.
Result<> ApplyText(const Setting& setting, std::string_view text, Settings& settings);

// Derives what depends on more than one setting, once all have been applied.
void Complete(Settings& settings);

// The index of `word` in `choices`, whatever its letter case. The error suggests the nearest.
Result<std::size_t> Choose(std::string_view word, std::span<const std::string_view> choices);

// "; did you mean X?", or nothing if no candidate is near.
std::string Suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace rigwatch::app
