#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wire/prometheus_names.h"

namespace rigwatch::wire {

enum class TextDialect : std::uint8_t { kPrometheus004, kPrometheus100, kOpenMetrics001, kOpenMetrics100 };

struct ScrapeFormat {
  TextDialect dialect = TextDialect::kPrometheus004;
  Escaping escaping = Escaping::kUnderscores;

  bool IsOpenMetrics() const { return dialect >= TextDialect::kOpenMetrics001; }
  bool operator==(const ScrapeFormat&) const = default;
};

// The supported entry of an Accept header with the highest weight; classic text if there is none.
ScrapeFormat NegotiateFormat(std::string_view accept);

std::string ContentType(ScrapeFormat format);

bool AcceptsGzip(std::string_view accept_encoding);

}  // namespace rigwatch::wire
