#include "wire/negotiation.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace rigwatch::wire {
namespace {

// One entry of an Accept or Accept-Encoding header.
struct Offer {
  std::string_view type;
  std::string_view version;
  std::string_view escaping;
  double weight = 1;
};

Offer TakeOffer(std::string_view& header) {
  std::string_view entry = TakeUntil(header, ',');
  Offer offer{.type = Trim(TakeUntil(entry, ';'))};
  while (!entry.empty()) {
    std::string_view value = TakeUntil(entry, ';');
    const std::string_view key = Trim(TakeUntil(value, '='));
    value = Trim(value);
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"')
      value = value.substr(1, value.size() - 2);
    if (EqualsIgnoringCase(key, "q")) offer.weight = ParseDouble(value).value_or(0);
    if (EqualsIgnoringCase(key, "version")) offer.version = value;
    if (EqualsIgnoringCase(key, "escaping")) offer.escaping = value;
  }
  return offer;
}

std::optional<TextDialect> DialectOf(const Offer& offer) {
  if (EqualsIgnoringCase(offer.type, "application/openmetrics-text")) {
    if (offer.version.empty() || offer.version == "1.0.0") return TextDialect::kOpenMetrics100;
    if (offer.version == "0.0.1") return TextDialect::kOpenMetrics001;
  } else if (EqualsIgnoringCase(offer.type, "text/plain")) {
    if (offer.version.empty() || offer.version == "0.0.4") return TextDialect::kPrometheus004;
    if (offer.version == "1.0.0") return TextDialect::kPrometheus100;
  } else if (offer.type == "*/*" || EqualsIgnoringCase(offer.type, "text/*")) {
    return TextDialect::kPrometheus004;
  }
  return std::nullopt;
}

bool StatesEscaping(TextDialect dialect) {
  return dialect == TextDialect::kPrometheus100 || dialect == TextDialect::kOpenMetrics100;
}

}  // namespace

ScrapeFormat NegotiateFormat(std::string_view accept) {
  ScrapeFormat best;
  double best_weight = 0;
  while (!accept.empty()) {
    const Offer offer = TakeOffer(accept);
    const auto dialect = DialectOf(offer);
    if (!dialect || !(offer.weight > best_weight)) continue;
    best_weight = offer.weight;
    best = {.dialect = *dialect};
    const auto* const named = std::ranges::find(kEscapingNames, offer.escaping);
    if (StatesEscaping(*dialect) && named != kEscapingNames.end()) {
      best.escaping = static_cast<Escaping>(named - kEscapingNames.begin());
    }
  }
  return best;
}

std::string ContentType(ScrapeFormat format) {
  constexpr auto kTypes = std::to_array<std::string_view>({
      "text/plain; version=0.0.4; charset=utf-8",
      "text/plain; version=1.0.0; charset=utf-8",
      "application/openmetrics-text; version=0.0.1; charset=utf-8",
      "application/openmetrics-text; version=1.0.0; charset=utf-8",
  });
  std::string type(kTypes[static_cast<std::size_t>(format.dialect)]);
  if (StatesEscaping(format.dialect)) {
    type += "; escaping=";
    type += kEscapingNames[static_cast<std::size_t>(format.escaping)];
  }
  return type;
}

bool AcceptsGzip(std::string_view accept_encoding) {
  bool accepts_any = false;
  while (!accept_encoding.empty()) {
    const Offer offer = TakeOffer(accept_encoding);
    if (EqualsIgnoringCase(offer.type, "gzip")) return offer.weight > 0;
    if (offer.type == "*") accepts_any = offer.weight > 0;
  }
  return accepts_any;
}

}  // namespace rigwatch::wire
