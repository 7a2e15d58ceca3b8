#include "apps/rigwatch/otlp_settings.h"

#include <array>

#include "apps/rigwatch/settings.h"
#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"
#include "net/url.h"

namespace rigwatch::app {
namespace {

constexpr std::int64_t kDayMs = 86'400'000;
constexpr std::int64_t kKib = 1 << 10;
constexpr std::int64_t kMib = 1 << 20;

Result<> SetProtocol(const Words& words, Settings& settings) {
  push::Protocol protocol{};
  auto stored = Store(protocol, Choose(words.front(), push::kProtocolNames));
  if (stored) settings.receiver.protocol = protocol;
  return stored;
}

Result<> SetCompression(const Words& words, Settings& settings) {
  constexpr auto kChoices = std::to_array<std::string_view>({"none", "gzip"});
  return Store(settings.receiver.uses_gzip, Choose(words.front(), kChoices));
}

template <std::string net::TlsFiles::* kFile>
Result<> SetTlsFile(const Words& words, Settings& settings) {
  settings.receiver.tls.*kFile = words.front();
  return {};
}

Result<> SetResourceAttributes(const Words& words, Settings& settings) {
  constexpr std::size_t kLimitBytes = 4096;
  metrics::otel::ResourceAttributes attributes = settings.resource_attributes;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string_view rest = words[i];
    const auto key = net::PercentDecode(Trim(TakeUntil(rest, '=')));
    const auto value = net::PercentDecode(Trim(rest));
    if (words[i].find('=') == std::string::npos || !key || !value || key->empty() || !IsValidUtf8(*key) ||
        words[i].size() > kLimitBytes) {
      return Error{
          Format("item {} is not key=value in at most {} bytes, with each , = and % in them percent-encoded",
                 i + 1, kLimitBytes)};
    }
    attributes[*key] = *value;
  }
  settings.resource_attributes = std::move(attributes);
  return {};
}

constexpr auto kSettings = std::to_array<Setting>({
    {.key = "otlp.endpoint",
     .shape = Shape::kText,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.receiver.endpoint, Result(words.front())); },
     .flag = "--otlp-endpoint",
     .placeholder = "URL",
     .help = "Push to this OTLP receiver, such as http://collector:4318",
     .foreign_variable = "OTEL_EXPORTER_OTLP_ENDPOINT"},
    {.key = "otlp.protocol",
     .shape = Shape::kText,
     .apply = SetProtocol,
     .flag = "--otlp-protocol",
     .placeholder = "NAME",
     .help = "http/protobuf, http/json or grpc (default: grpc for port 4317, else http/protobuf)",
     .foreign_variable = "OTEL_EXPORTER_OTLP_PROTOCOL"},
    {.key = "otlp.interval_ms",
     .shape = Shape::kInteger,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.push.interval, MillisecondsIn(words, 100, kDayMs)); },
     .flag = "--otlp-interval-ms",
     .placeholder = "N",
     .help = "Time between pushes (default 60000)",
     .foreign_variable = "OTEL_METRIC_EXPORT_INTERVAL"},
    {.key = "otlp.headers",
     .shape = Shape::kList,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.receiver.headers, Result(words)); },
     .foreign_variable = "OTEL_EXPORTER_OTLP_HEADERS"},
    {.key = "otlp.compression", .shape = Shape::kText, .apply = SetCompression, .foreign_variable = "OTEL_EXPORTER_OTLP_COMPRESSION"},
    {.key = "otlp.timeout_ms",
     .shape = Shape::kInteger,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.receiver.timeout, TimeoutIn(words)); },
     .foreign_variable = "OTEL_EXPORTER_OTLP_TIMEOUT"},
    {.key = "otlp.certificate",
     .shape = Shape::kText,
     .apply = SetTlsFile<&net::TlsFiles::certificate_authority>,
     .foreign_variable = "OTEL_EXPORTER_OTLP_CERTIFICATE"},
    {.key = "otlp.client_certificate",
     .shape = Shape::kText,
     .apply = SetTlsFile<&net::TlsFiles::client_certificate>,
     .foreign_variable = "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"},
    {.key = "otlp.client_key",
     .shape = Shape::kText,
     .apply = SetTlsFile<&net::TlsFiles::client_key>,
     .foreign_variable = "OTEL_EXPORTER_OTLP_CLIENT_KEY"},
    {.key = "otlp.insecure",
     .shape = Shape::kSwitch,
     .apply = [](const Words& words, Settings& settings) {
       // As OpenTelemetry has it, any other word is false.
       return Store(settings.receiver.is_insecure, Result(EqualsIgnoringCase(words.front(), "true")));
     },
     .foreign_variable = "OTEL_EXPORTER_OTLP_INSECURE"},
    {"otlp.max_request_kib", Shape::kInteger,
     [](const Words& words, Settings& settings) { return Store(settings.push.exporter.limit_request_bytes, IntegerIn(words, 2, 65'536, kKib)); }},
    {"otlp.queue_kib", Shape::kInteger,
     [](const Words& words, Settings& settings) { return Store(settings.push.exporter.limit_queue_bytes, IntegerIn(words, 16, 1 << 20, kKib)); }},
    {.key = "otlp.spool",
     .shape = Shape::kText,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.push.exporter.spool_directory, Result(words.front())); },
     .flag = "--spool",
     .placeholder = "DIR",
     .help = "Keep what the receiver has not taken in this folder, through outages and restarts"},
    {"otlp.spool_mib", Shape::kInteger,
     [](const Words& words, Settings& settings) { return Store(settings.push.exporter.limit_spool_bytes, IntegerIn(words, 1, 4096, kMib)); }},
    {.key = "otlp.files",
     .shape = Shape::kText,
     .apply = [](const Words& words, Settings& settings) { return Store(settings.push.exporter.files.directory, Result(words.front())); },
     .flag = "--otlp-files",
     .placeholder = "DIR",
     .help = "Write OTLP JSON Lines to metrics.jsonl and logs.jsonl in this folder"},
    {"otlp.file_kib", Shape::kInteger,
     [](const Words& words, Settings& settings) { return Store(settings.push.exporter.files.limit_bytes, IntegerIn(words, 16, 16 << 20, kKib)); }},
    {"otlp.kept_files", Shape::kInteger,
     [](const Words& words, Settings& settings) { return Store(settings.push.exporter.files.kept_files, IntegerIn(words, 0, 1000)); }},
    {.key = "resource.attributes", .shape = Shape::kList, .apply = SetResourceAttributes, .foreign_variable = "OTEL_RESOURCE_ATTRIBUTES"},
    {.key = "resource.service_name",
     .shape = Shape::kText,
     .apply = [](const Words& words, Settings& settings) {
       return words.front().empty() ? Result<>() : Store(settings.resource_attributes["service.name"], Result(words.front()));
     },
     .foreign_variable = "OTEL_SERVICE_NAME"},
});

}  // namespace

std::span<const Setting> OtlpSettings() { return kSettings; }

Result<Duration> TimeoutIn(const Words& words) {
  auto timeout = MillisecondsIn(words, 0, kDayMs);
  if (timeout && *timeout == Duration()) return Duration(std::chrono::milliseconds(kDayMs));
  return timeout;
}

}  // namespace rigwatch::app
