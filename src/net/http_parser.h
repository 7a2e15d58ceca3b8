#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "net/http_message.h"

namespace rigwatch::net {

enum class ParseProgress : std::uint8_t { kNeedsMore, kDone, kMalformed, kHeadersTooLarge, kBodyTooLarge };

struct MessageLimits {
  std::uint32_t header_bytes = 0;
  std::uint64_t body_bytes = 0;
};

// Parses one HTTP/1 request after another. Beast does the work, and is compiled in one file for its weight.
class HttpRequestParser {
 public:
  explicit HttpRequestParser(MessageLimits limits);
  ~HttpRequestParser();

  // Takes what it can use off the front of `input`. The rest must be offered again, with more after it.
  ParseProgress Feed(std::string_view& input);
  void StartNext();

  const HttpRequest& request() const { return request_; }
  bool wants_keep_alive() const;

 private:
  class Beast;

  MessageLimits limits_;
  HttpRequest request_;
  std::unique_ptr<Beast> beast_;
};

}  // namespace rigwatch::net
