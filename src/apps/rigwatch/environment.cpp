#include "apps/rigwatch/environment.h"

#include <unistd.h>

#include "base/format.h"
#include "base/text.h"

namespace rigwatch::app {
namespace {

// An empty variable counts as unset, except that it empties a list of exclusions.
Result<> ApplyVariable(const Environment& environment, std::string_view name, const Setting& setting,
                       Settings& settings) {
  const auto found = environment.find(name);
  if (found == environment.end()) return {};
  if (Trim(found->second).empty() && setting.key.find(".exclude_") == std::string_view::npos) return {};
  const auto applied = ApplyText(setting, found->second, settings);
  if (!applied) return Error{Format("{}: {}", name, applied.error().message)};
  return {};
}

Result<> ApplyPrometheusAddress(const Environment& environment, Settings& settings) {
  const auto host = environment.find("OTEL_EXPORTER_PROMETHEUS_HOST");
  if (host != environment.end() && !host->second.empty()) settings.listen.host = host->second;
  const auto port = environment.find("OTEL_EXPORTER_PROMETHEUS_PORT");
  if (port == environment.end() || port->second.empty()) return {};
  const auto number = ParseInteger<std::uint16_t>(Trim(port->second));
  if (!number) return Error{Format("{}: the port must be a number from 0 to 65535", port->first)};
  settings.listen.port = *number;
  return {};
}

}  // namespace

Environment ReadEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = TakeUntil(value, '=');
    environment.emplace(name, value);
  }
  return environment;
}

Result<> ApplyEnvironment(const Environment& environment, Settings& settings) {
  if (auto applied = ApplyPrometheusAddress(environment, settings); !applied) return applied;
  for (const Setting& setting : AllSettings()) {
    for (const std::string& name : {std::string(setting.foreign_variable), VariableName(setting)}) {
      if (name.empty()) continue;
      if (auto applied = ApplyVariable(environment, name, setting, settings); !applied) return applied;
    }
  }
  return {};
}

}  // namespace rigwatch::app
