#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "base/text.h"
#include "wire/negotiation.h"
#include "wire/series_table.h"

namespace rigwatch::wire {

// Writes a table as Prometheus text or OpenMetrics.
class PrometheusTextEncoder {
 public:
  explicit PrometheusTextEncoder(Translation translation) : translation_(translation) {}

  // The view holds until the next call.
  std::string_view Encode(const SeriesTable& table, ScrapeFormat format);

 private:
  // What decides how a name is written.
  struct Style {
    ScrapeFormat format;
    Translation translation = Translation::kNone;
    bool operator==(const Style&) const = default;
  };

  std::string_view LabelPrefix(std::string_view key);
  void RenderLabelSets(const LabelSets& sets);
  std::string_view Rendered(LabelSet set) const;
  const Family::CachedText& TextOf(const SeriesTable& table, const Family& family);
  void WriteTargetInfo(const SeriesTable& table);
  void WriteFamily(const SeriesTable& table, const Family& family);
  void WriteHistogram(const Family& family, const Point& point, std::string_view resource_labels);
  void WriteSample(const Family::CachedText& text, std::string_view suffix,
                   std::initializer_list<std::string_view> label_texts, Value value);

  Translation translation_;
  Style style_;
  std::string stem_;
  ByteBuffer out_;
  ByteBuffer rendered_labels_;              // each set as `,key="value",...`
  std::vector<std::size_t> label_offsets_;  // where each set starts, and the last one ends
  StringMap<std::string> label_prefixes_;   // from a key to `,translated_key="`
};

}  // namespace rigwatch::wire
