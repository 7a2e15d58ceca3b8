#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rigwatch {

// Series that other programs wrote in the Prometheus text format, and that are passed on as they are.

struct TextLabel {
  std::string name;
  std::string value;
  auto operator<=>(const TextLabel&) const = default;
};

struct TextSample {
  std::string suffix;             // "_bucket", "_sum" or "_count" in a histogram or summary; else empty
  std::vector<TextLabel> labels;  // sorted by name; none has an empty value
  double value = 0;
};

struct TextFamily {
  std::string name;
  std::string help;
  std::string type = "untyped";
  std::vector<TextSample> samples;
};

struct Textfile {
  std::string path;
  std::int64_t modified_unix_seconds = 0;
  std::vector<TextFamily> families;
};

struct Textfiles {
  std::vector<std::shared_ptr<const Textfile>> files;
};

}  // namespace rigwatch
