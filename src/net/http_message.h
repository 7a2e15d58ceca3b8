#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rigwatch::net {

struct HttpHeader {
  std::string name;
  std::string value;
};

// Header fields. Its memory is reused from one message to the next.
class HttpHeaders {
 public:
  void Clear() { size_ = 0; }
  // A name that comes again has its values joined with commas.
  void Add(std::string_view name, std::string_view value);
  // Empty if there is no such field. Letter case in the name does not matter.
  std::string_view Get(std::string_view name) const;

 private:
  std::vector<HttpHeader> fields_;
  std::size_t size_ = 0;
};

struct HttpRequest {
  std::string method;
  std::string path;
  std::string query;
  HttpHeaders headers;
  std::string body;
};

// The views need last only for the call that sends it.
struct HttpResponse {
  int status = 200;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::string_view body;
  std::string_view extra_headers;  // whole lines, each ending in CRLF
};

}  // namespace rigwatch::net
