#pragma once

#include <array>
#include <memory>
#include <optional>

#include "heads/exposition.h"
#include "model/resource_meters.h"
#include "net/http_server.h"
#include "sampler/shared_sample.h"
#include "wire/gzip.h"
#include "wire/prometheus_text.h"

namespace rigwatch::heads {

// Answers the agent's HTTP requests. What a route needs is made at its first request.
class Routes {
 public:
  using Exchange = std::shared_ptr<net::HttpExchange>;

  Routes(Sampler& sampler, ExpositionOptions options)
      : sampler_(sampler),
        shared_sample_(sampler),
        meter_sample_(sampler, kMeterSources),
        options_(std::move(options)) {}

  void Handle(const Exchange& exchange);

 private:
  struct ScrapeRoute {
    ScrapeRoute(metrics::VocabularyId id, const ExpositionOptions& options)
        : exposition(id, options), encoder(options.translation) {}
    Exposition exposition;
    wire::PrometheusTextEncoder encoder;
  };

  void Scrape(metrics::VocabularyId id, const Exchange& exchange);
  void ReportReadiness(const Exchange& exchange);
  void ReplyWith(net::HttpExchange& exchange, std::string_view content_type, std::string_view body);

  Sampler& sampler_;
  SharedSample shared_sample_;
  SharedSample meter_sample_;  // polled often, so it reads little and waits for no mount
  ExpositionOptions options_;
  std::array<std::unique_ptr<ScrapeRoute>, metrics::kVocabularyNames.size()> scrape_routes_;
  wire::GzipCompressor gzip_;
  bool is_ready_ = false;
};

}  // namespace rigwatch::heads
