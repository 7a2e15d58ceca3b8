#include "sources/exposition_parser.h"

#include <gmock/gmock.h>

#include "base/format.h"
#include "base/utf8.h"
#include "support/property.h"

namespace rigwatch::sources {
namespace {

using testing::ElementsAre;

// A line for each sample; or the error.
std::vector<std::string> Samples(std::string_view text) {
  const auto families = ParseExposition(text);
  if (!families) return {families.error().message};
  std::vector<std::string> lines;
  for (const TextFamily& family : *families) {
    for (const TextSample& sample : family.samples) {
      std::string line = Format("{} {}|{}", family.type, family.name, sample.suffix);
      for (const auto& [name, value] : sample.labels) line += Format(" {}={}", name, value);
      lines.push_back(Format("{} {}", line, sample.value));
    }
  }
  return lines;
}

TEST(Exposition, ToleratesWhatPeopleAndEditorsWrite) {
  EXPECT_THAT(
      Samples(
          "\xEF\xBB\xBF# note\r\n\r\n# TYPE a:b COUNTER\r\n  a:b { z = \"1\" , y=\"}#\",e=\"\", }\t+Inf \r\n"
          "# TYPE unused gauge\nc{} -1e3\n# the end"),
      ElementsAre("counter a:b| y=}# z=1 inf", "untyped c| -1000"));
}

TEST(Exposition, ASuffixJoinsASampleOnlyToAHistogramOrSummary) {
  EXPECT_THAT(
      Samples("# TYPE h histogram\n# TYPE s summary\n# TYPE g gauge\n"
              "h_bucket{le=\"+Inf\"} 1\ns{quantile=\"0.5\"} 2\nh_sum 3\ns_count 4\ns_bucket 5\ng_sum 6\n"),
      ElementsAre("histogram h|_bucket le=+Inf 1", "histogram h|_sum 3", "summary s| quantile=0.5 2",
                  "summary s|_count 4", "untyped s_bucket| 5", "untyped g_sum| 6"));
}

TEST(Exposition, AnErrorNamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a 1", "no newline"},
      {"a\n", "expected a number"},
      {"a 1,5\n", "decimal mark"},
      {"a 1 1700000000\n", "timestamp"},
      {"a.b 1\n", "may hold only"},
      {"1a 1\n", "may hold only"},
      {"a{b=1} 1\n", "expected name="},
      {"a{\n", "expected name="},
      {"a{b=\"1} 1\n", "no closing quote"},
      {"a{b=\"1\" c=\"2\"} 1\n", "expected , or }"},
      {"a{b=\"\\t\"} 1\n", "backslash"},
      {"a{b=\"1\",b=\"\"} 1\n", "twice"},
      {"a{__name__=\"b\"} 1\n", "reserved"},
      {"a{b=\"\xFF\"} 1\n", "not UTF-8"},
      {"# TYPE a meter\n", "must be one of"},
      {"# TYPE good gauge\n", "before"},
      {"# HELP\n", "names no metric"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(Samples("good 1\n" + line),
                ElementsAre(testing::AllOf(testing::StartsWith("line 2: "), testing::HasSubstr(cause))))
        << line;
  }
}

TEST(Exposition, ReadsBackWhatWasPrintedAndNothingElseFromAPartOfIt) {
  test::ForAll([] {
    std::string text = "# TYPE m gauge\n";
    std::vector<std::string> printed;
    for (int i = 0; i < 3; ++i) {
      const std::string label = "v" + ToValidUtf8(test::AnyBytes());
      const double value = static_cast<double>(test::AnyNumber()) / 1000;
      text += "m{k=\"";
      for (const char c : label) {
        if (c == '\\' || c == '"' || c == '\n') text += '\\';
        text += c == '\n' ? 'n' : c;
      }
      text += Format("\"}} {}\n", value);
      printed.push_back(Format("gauge m| k={} {}", label, value));
    }
    EXPECT_EQ(Samples(text), printed);

    text.resize(test::AnyBetween(0, text.size() - 1));
    if (!ParseExposition(text)) return;
    printed.resize(std::max<std::ptrdiff_t>(std::ranges::count(text, '\n') - 1, 0));
    EXPECT_EQ(Samples(text), printed);
  });
}

TEST(Exposition, AnyBytesGiveValidSamplesOrANumberedError) {
  test::ForAll([] {
    constexpr auto kPieces =
        std::to_array<std::string_view>({"\n", "a", " 1\n", "a 1\n", "a{b=\"", "\"} 2\n", "\",", "\\", "{",
                                         "}", "# HELP a ", "# TYPE a ", "summary\n", "_sum"});
    const std::string text = test::AnyJumbleOf(kPieces);
    const bool is_accepted = static_cast<bool>(ParseExposition(text));
    for (const std::string& line : Samples(text)) {
      EXPECT_TRUE(IsValidUtf8(line));
      EXPECT_NE(line.starts_with("line "), is_accepted);
    }
  });
}

}  // namespace
}  // namespace rigwatch::sources
