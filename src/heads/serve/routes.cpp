#include "heads/serve/routes.h"

#include <algorithm>

#include "base/format.h"
#include "base/version.h"
#include "heads/resource/resource.h"
#include "heads/snapshot/snapshot_json.h"

namespace rigwatch::heads {
namespace {

constexpr std::string_view kJson = "application/json";

std::optional<metrics::VocabularyId> VocabularyAt(std::string_view path) {
  if (path == "/metrics") return metrics::VocabularyId::kOtel;
  constexpr std::string_view kPrefix = "/exporters/";
  if (!path.starts_with(kPrefix)) return std::nullopt;
  path.remove_prefix(kPrefix.size());
  const auto* const name = std::ranges::find(metrics::kVocabularyNames, TakeUntil(path, '/'));
  if (name == metrics::kVocabularyNames.end() || path != "metrics") return std::nullopt;
  return static_cast<metrics::VocabularyId>(name - metrics::kVocabularyNames.begin());
}

std::string Index() {
  return Format(R"(rigwatch {}

/metrics                       series under OpenTelemetry names
/exporters/node/metrics        series under node_exporter's names
/exporters/dcgm/metrics        series under dcgm-exporter's names
/exporters/amd/metrics         series under the names of AMD's device-metrics-exporter
/exporters/kepler/metrics      series under Kepler's names, current and legacy
/exporters/kepler-0.7/metrics  series under Kepler's legacy names alone
/v1/resource                   CPU, memory and load meters, as JSON
/v1/snapshot                   every reading and each source's state, as JSON
/healthz                       200 while the agent answers
/readyz                        200 once a source has given readings of the machine
)",
                Version());
}

}  // namespace

void Routes::Handle(const Exchange& exchange) {
  const net::HttpRequest& request = exchange->request();
  if (request.method != "GET" && request.method != "HEAD") {
    exchange->Reply(
        {.status = 405, .body = "only GET and HEAD are allowed\n", .extra_headers = "Allow: GET, HEAD\r\n"});
  } else if (const auto vocabulary = VocabularyAt(request.path)) {
    Scrape(*vocabulary, exchange);
  } else if (request.path == "/v1/resource") {
    meter_sample_.Get([this, exchange](const Snapshot& snapshot) {
      ReplyWith(*exchange, kJson, ResourceJson(ReadMeters(snapshot)));
    });
  } else if (request.path == "/v1/snapshot") {
    shared_sample_.Get(
        [this, exchange](const Snapshot& snapshot) { ReplyWith(*exchange, kJson, SnapshotJson(snapshot)); });
  } else if (request.path == "/healthz") {
    exchange->Reply({.body = "ok\n"});
  } else if (request.path == "/readyz") {
    ReportReadiness(exchange);
  } else if (request.path == "/") {
    exchange->Reply({.body = Index()});
  } else {
    exchange->Reply({.status = 404, .body = "no such route in " + Index()});
  }
}

void Routes::Scrape(metrics::VocabularyId id, const Exchange& exchange) {
  auto& route = scrape_routes_[static_cast<std::size_t>(id)];
  if (!route) route = std::make_unique<ScrapeRoute>(id, options_);
  sampler_.Sample(route->exposition.viewer(), [this, &route, exchange](const Snapshot& snapshot) {
    const wire::ScrapeFormat format = wire::NegotiateFormat(exchange->request().headers.Get("Accept"));
    ReplyWith(*exchange, wire::ContentType(format),
              route->encoder.Encode(route->exposition.Translate(snapshot), format));
  });
}

// A wrong root or a sandbox that hides /proc shows at the first probe. After that a probe reads nothing.
void Routes::ReportReadiness(const Exchange& exchange) {
  if (is_ready_) {
    exchange->Reply({.body = "ready\n"});
    return;
  }
  shared_sample_.Get([this, exchange](const Snapshot& snapshot) {
    is_ready_ = is_ready_ || HasMachineReadings(snapshot);
    if (is_ready_) {
      exchange->Reply({.body = "ready\n"});
    } else {
      exchange->Reply(
          {.status = 503, .body = "no source has given a reading; /v1/snapshot has the reasons\n"});
    }
  });
}

void Routes::ReplyWith(net::HttpExchange& exchange, std::string_view content_type, std::string_view body) {
  // A few lines gain nothing from being smaller.
  constexpr std::size_t kSmallestCompressedBytes = 256;
  net::HttpResponse response{.content_type = content_type, .body = body};
  if (body.size() >= kSmallestCompressedBytes &&
      wire::AcceptsGzip(exchange.request().headers.Get("Accept-Encoding"))) {
    response.body = gzip_.Compress(body);
    response.extra_headers = "Content-Encoding: gzip\r\n";
  }
  exchange.Reply(response);
}

}  // namespace rigwatch::heads
