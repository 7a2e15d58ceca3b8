#include "apps/rigwatch/push_setup.h"

#include <algorithm>

#include "apps/rigwatch/receiver_setup.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::app {
namespace {

using push::Signal;

constexpr std::string_view kExporterPrefix = "OTEL_EXPORTER_OTLP_";

// Parses the variable into `target`, if it is set.
template <typename Target, typename Parse>
Result<> StoreVariable(const Environment& environment, std::string_view name, Target& target, Parse parse) {
  const std::string_view text = ValueOf(environment, name);
  if (text.empty()) return {};
  const auto stored = Store(target, parse(Words{std::string(text)}));
  if (!stored) return Error{Format("{}: {}", name, stored.error().message)};
  return {};
}

Result<> SetUpEventBatches(const Environment& environment, push::EventOptions& events) {
  const auto count = [](const Words& words) { return IntegerIn(words, 1, 1'000'000); };
  auto stored = StoreVariable(environment, "OTEL_BLRP_SCHEDULE_DELAY", events.delay,
                              [](const Words& words) { return MillisecondsIn(words, 0, 3'600'000); });
  if (stored) stored = StoreVariable(environment, "OTEL_BLRP_MAX_QUEUE_SIZE", events.limit_queued, count);
  if (stored)
    stored = StoreVariable(environment, "OTEL_BLRP_MAX_EXPORT_BATCH_SIZE", events.limit_batched, count);
  return stored;
}

bool IsExported(const Environment& environment, Signal signal, std::vector<std::string>& warnings) {
  if (EqualsIgnoringCase(ValueOf(environment, "OTEL_SDK_DISABLED"), "true")) return false;
  const std::string name = Format("OTEL_{}_EXPORTER", ToUpper(Name(signal)));
  const std::vector<std::string> exporters = SplitList(ToLower(ValueOf(environment, name)));
  for (const std::string& exporter : exporters) {
    if (exporter == "otlp" || exporter == "none" || exporter == "prometheus") continue;
    warnings.push_back(Format(
        "{}: there is no exporter \"{}\"; otlp turns the push on, and none turns it off", name, exporter));
  }
  return exporters.empty() || std::ranges::count(exporters, "otlp") > 0;
}

// A signal's own variables beat the general ones and the file, but not a flag or a RIGWATCH_ variable.
Result<Settings> SettingsFor(Signal signal, const Environment& environment, Settings settings) {
  for (const Setting& setting : OtlpSettings()) {
    if (!setting.foreign_variable.starts_with(kExporterPrefix)) continue;
    const std::string name = Format("{}{}_{}", kExporterPrefix, ToUpper(Name(signal)),
                                    setting.foreign_variable.substr(kExporterPrefix.size()));
    const std::string& origin = settings.origins[setting.key];
    const bool is_overruled = !origin.empty() && (origin == setting.flag || origin == VariableName(setting));
    if (is_overruled || ValueOf(environment, name).empty()) continue;
    if (auto applied = ApplyText(setting, ValueOf(environment, name), name, settings); !applied)
      return applied.error();
  }
  return settings;
}

Result<> SetUpSignal(Signal signal, const Environment& environment, TlsContexts& tls_contexts,
                     Settings& settings) {
  push::SignalOptions& options = settings.push.exporter.of(signal);
  options.is_enabled = IsExported(environment, signal, settings.warnings);
  if (!options.is_enabled) return {};
  auto own = SettingsFor(signal, environment, settings);
  if (!own) return own.error();
  if (own->receiver.endpoint.empty()) return {};

  // Both bound one attempt, since a request is retried for as long as the queue holds it.
  Duration export_timeout = Duration::max();
  const std::string_view timeout_name =
      signal == Signal::kMetrics ? "OTEL_METRIC_EXPORT_TIMEOUT" : "OTEL_BLRP_EXPORT_TIMEOUT";
  if (auto stored = StoreVariable(environment, timeout_name, export_timeout, TimeoutIn); !stored)
    return stored;
  own->receiver.timeout = std::min(own->receiver.timeout, export_timeout);

  auto receiver = MakeReceiverOptions(signal, environment, tls_contexts, *own);
  if (!receiver) return receiver.error();
  options.receiver = std::move(*receiver);
  settings.warnings = std::move(own->warnings);
  return {};
}

}  // namespace

Result<> SetUpPush(const Environment& environment, Settings& settings) {
  push::Options& exporter = settings.push.exporter;
  TlsContexts tls_contexts;
  for (const Signal signal : wire::otlp::kSignals) {
    if (auto set_up = SetUpSignal(signal, environment, tls_contexts, settings); !set_up) return set_up;
  }
  if (!exporter.spool_directory.empty() && std::ranges::none_of(exporter.signals, [](const auto& signal) {
        return signal.receiver.has_value();
      })) {
    settings.warnings.push_back(Format("{}: nothing is pushed to a receiver, so the spool is not used",
                                       settings.origins["otlp.spool"]));
    exporter.spool_directory.clear();
  }
  if (!settings.push.IsWanted()) return {};

  constexpr std::string_view kTemporality = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";
  if (const std::string_view wanted = ValueOf(environment, kTemporality);
      !wanted.empty() && !EqualsIgnoringCase(wanted, "cumulative")) {
    settings.warnings.push_back(Format("{}: has no effect; points are always cumulative", kTemporality));
  }
  return SetUpEventBatches(environment, exporter.events);
}

}  // namespace rigwatch::app
