#include <gmock/gmock.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <limits>

#include "base/base64.h"
#include "support/property.h"
#include "wire/gzip.h"
#include "wire/otlp/encoder.h"
#include "wire/otlp/json.h"
#include "wire/otlp/replies.h"
#include "wire/otlp/split.h"

namespace rigwatch::wire::otlp {
namespace {

namespace json = boost::json;
using namespace std::string_literals;

json::value AsJson(Signal signal, const Request& request) {
  ByteBuffer out;
  return json::parse(*ToJson(signal, request.bytes, out));
}

class Metrics : public testing::Test {
 protected:
  Metrics() { table_.Clear(); }

  void BeginNode(std::string_view name) {
    table_.BeginResource(
        {.attributes = table_.Intern({{"node", name}}), .time_unix_ns = 900, .start_unix_ns = 100});
  }
  Request Encode() { return Encoder("scope").EncodeMetrics(table_); }
  json::value At(std::string_view pointer) { return AsJson(Signal::kMetrics, Encode()).at_pointer(pointer); }

  SeriesTable table_{Naming::kOpenTelemetry};
  Family& counter_ = table_.Declare({"energy", Kind::kCounter, "J", "Help."});
  Family& gauge_ = table_.Declare({"power", Kind::kGauge});
  Family& histogram_ = table_.Declare({"size", Kind::kHistogram});
};

TEST_F(Metrics, ASumHasItsStartAndAZeroIsWritten) {
  BeginNode("a");
  counter_.Add(table_.Intern({{"index", -1}}), 0);
  counter_.Add({}, std::uint64_t{1} << 63, 5000);
  EXPECT_EQ(At("/resourceMetrics/0/scopeMetrics/0/metrics/0"), json::parse(R"({
    "name": "energy", "description": "Help.", "unit": "J",
    "sum": {"aggregationTemporality": 2, "isMonotonic": true, "dataPoints": [
      {"attributes": [{"key": "index", "value": {"intValue": "-1"}}],
       "startTimeUnixNano": "100", "timeUnixNano": "900", "asInt": "0"},
      {"startTimeUnixNano": "900", "timeUnixNano": "900", "asDouble": 9223372036854775808}]}})"));
}

TEST_F(Metrics, AGaugeHasNoStartAndMayBeInfinite) {
  BeginNode("a");
  gauge_.Add({}, -std::numeric_limits<double>::infinity());
  EXPECT_EQ(At("/resourceMetrics/0/scopeMetrics/0/metrics/0/gauge"),
            json::parse(R"({"dataPoints": [{"timeUnixNano": "900", "asDouble": "-Infinity"}]})"));
}

TEST_F(Metrics, AHistogramHasACountForEachBucket) {
  BeginNode("a");
  histogram_.AddHistogram(table_.Intern({{"k", "v"}}), {{0.5, 2}, {1, 0, 3}, 0});
  EXPECT_EQ(At("/resourceMetrics/0/scopeMetrics/0/metrics/0/histogram"), json::parse(R"({
    "aggregationTemporality": 2, "dataPoints": [{
      "attributes": [{"key": "k", "value": {"stringValue": "v"}}], "startTimeUnixNano": "100", "timeUnixNano": "900",
      "count": "4", "sum": 0, "bucketCounts": ["1", "0", "3"], "explicitBounds": [0.5, 2]}]})"));
}

// Each point with all that surrounds it, which no split may change.
void Flatten(json::value value, const std::string& context, std::vector<std::string>& items) {
  for (const char* const key : {"resourceMetrics", "scopeMetrics", "metrics", "sum", "gauge", "histogram",
                                "dataPoints", "resourceLogs", "scopeLogs", "logRecords"}) {
    if (!value.as_object().contains(key) || value.at(key).is_number()) continue;
    const json::value inner = value.at(key);
    value.as_object().erase(key);
    for (const json::value& child : inner.is_array() ? inner.as_array() : json::array{inner}) {
      Flatten(child, context + json::serialize(value) + key, items);
    }
    return;
  }
  items.push_back(context + json::serialize(value));
}

void ExpectHalvingToKeepEveryItem(Signal signal, const Request& request) {
  std::vector<std::string> whole;
  Flatten(AsJson(signal, request), "", whole);
  ASSERT_EQ(whole.size(), request.items);
  const auto halves = Halve(signal, request);
  ASSERT_EQ(static_cast<bool>(halves), request.items > 1);
  if (!halves) return;
  std::vector<std::string> joined;
  for (const Request& half : *halves) Flatten(AsJson(signal, half), "", joined);
  EXPECT_EQ(joined, whole);
  EXPECT_EQ((*halves)[0].items, request.items / 2);
  EXPECT_EQ((*halves)[1].items, request.items - (request.items / 2));
}

TEST_F(Metrics, HalvingKeepsEveryPointWithItsResourceAndMetric) {
  test::ForAll([&] {
    table_.Clear();
    for (std::uint64_t nodes = test::AnyBetween(1, 3); nodes > 0; --nodes) {
      BeginNode(test::AnyBytes());
      for (std::uint64_t points = test::AnyBetween(1, 5); points > 0; --points) {
        const LabelSet labels = table_.Intern({{"n", points}, {"name", test::AnyBytes()}});
        if (test::OneIn(3)) {
          histogram_.AddHistogram(labels, {{1}, {points, 2}, 3});
        } else {
          (test::OneIn(2) ? counter_ : gauge_).Add(labels, test::AnyNumber());
        }
      }
    }
    ExpectHalvingToKeepEveryItem(Signal::kMetrics, Encode());
  });
}

TEST(Logs, RecordsKeepTheirOrderResourceAndTypes) {
  const auto first = std::make_shared<const KeyValues>(KeyValues{{"node", "a"s}});
  const auto second = std::make_shared<const KeyValues>(KeyValues{{"node", "b"s}});
  const std::vector<LogRecord> records = {{first,
                                           "one",
                                           Severity::kWarning,
                                           1,
                                           2,
                                           "bad \xff",
                                           {{"i", std::int64_t{0}}, {"d", 0.5}, {"b", false}, {"s", ""s}}},
                                          {second, "two"},
                                          {first, "three"}};
  const Request request = Encoder("scope").EncodeLogs(records);
  const json::value logs = AsJson(Signal::kLogs, request);
  EXPECT_EQ(logs.at_pointer("/resourceLogs/0/scopeLogs/0/logRecords"), json::parse(R"([{
    "timeUnixNano": "1", "observedTimeUnixNano": "2", "severityNumber": 13, "severityText": "WARN",
    "body": {"stringValue": "bad \ufffdff"}, "eventName": "one", "attributes": [
      {"key": "i", "value": {"intValue": "0"}}, {"key": "d", "value": {"doubleValue": 0.5}},
      {"key": "b", "value": {"boolValue": false}}, {"key": "s", "value": {"stringValue": ""}}]}])"));
  EXPECT_EQ(logs.at_pointer("/resourceLogs/1/resource/attributes/0/value/stringValue"), "b");
  EXPECT_EQ(logs.at_pointer("/resourceLogs/2/scopeLogs/0/logRecords/0/eventName"), "three");
  ExpectHalvingToKeepEveryItem(Signal::kLogs, request);
}

TEST(Replies, PartialSuccessIsReadInBothForms) {
  EXPECT_EQ(ParseExportReply("\x0a\x06\x08\x07\x12\x02no")->rejected_items, 7);
  EXPECT_EQ(ParseExportReply("\x0a\x06\x08\x07\x12\x02no")->message, "no");
  EXPECT_EQ(ParseExportReply("")->rejected_items, 0);
  EXPECT_FALSE(ParseExportReply("\x0a\x06\x08"));
  EXPECT_EQ(ParseJsonExportReply(R"({"partialSuccess":{"rejectedLogRecords":3},"new":1})")->rejected_items,
            3);
  EXPECT_EQ(ParseJsonExportReply(R"({"partialSuccess":{"rejectedDataPoints":"-3"}})")->rejected_items, 0);
  EXPECT_FALSE(ParseJsonExportReply("[]"));
}

TEST(Replies, AnyBytesGiveAValueWithinBoundsOrNothing) {
  constexpr auto kPieces =
      std::to_array<std::string_view>({"\x0a", "\x12", "\x1a", "\x08", "\x02", "\x04", "\xff\xff\xff\xff"});
  test::ForAll([&] {
    const std::string bytes = test::AnyJumbleOf(kPieces);
    EXPECT_LE(ParseExportReply(bytes).value_or(PartialSuccess()).rejected_items, INT64_MAX);
    EXPECT_LE(ParseStatus(bytes).value_or(Status()).message.size(), bytes.size());
    ByteBuffer out;
    if (const auto text = ToJson(Signal::kMetrics, bytes, out)) {
      EXPECT_TRUE(text->starts_with('{') && text->ends_with('}'));
    }
    if (const auto halves = Halve(Signal::kMetrics, {bytes, 2})) {
      EXPECT_LT((*halves)[0].bytes.size(), bytes.size());
    }
  });
}

TEST(Codecs, Base64AndGzipGiveBackWhatWentIn) {
  EXPECT_EQ(EncodeBase64("user:pw"), "dXNlcjpwdw==");
  EXPECT_EQ(DecodeBase64("dXNlcjpwdw"), "user:pw");
  EXPECT_FALSE(DecodeBase64("a b"));
  GzipCompressor gzip;
  EXPECT_FALSE(Gunzip(gzip.Compress("12345"), 4));
  test::ForAll([&] {
    const std::string bytes = test::AnyBytes();
    EXPECT_EQ(DecodeBase64(EncodeBase64(bytes)), bytes);
    EXPECT_EQ(Gunzip(gzip.Compress(bytes), bytes.size()), bytes);
  });
}

}  // namespace
}  // namespace rigwatch::wire::otlp
