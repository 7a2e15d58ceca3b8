#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "net/address.h"

namespace rigwatch::net {

struct Url {
  bool is_tls = false;
  HostPort address;
  std::string target;     // path and query as written; empty if the URL has none
  std::string user_info;  // percent-decoded "user:password", or empty
};

// An http:// or https:// URL. An error never quotes the text, which may hold a secret.
Result<Url> ParseUrl(std::string_view text);

// For logs: never the user info or the query.
std::string ToString(const Url& url);

// An error never quotes the text.
Result<std::string> PercentDecode(std::string_view text);

}  // namespace rigwatch::net
