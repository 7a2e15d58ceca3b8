#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "net/blocking_pool.h"
#include "net/event_loop.h"
#include "net/http_message.h"
#include "net/tls.h"
#include "net/url.h"

namespace rigwatch::net {

struct ClientOptions {
  Url url;  // its user info is sent as Basic credentials, unless `headers` has an Authorization
  std::shared_ptr<TlsContext> tls;  // set if and only if url.is_tls
  std::optional<Url> proxy;         // http:// only, with optional Basic credentials
  // Already validated, and none that the client adds. Includes User-Agent and, for HTTP, Content-Type.
  std::vector<HttpHeader> headers;
  std::size_t limit_reply_bytes = 4 << 20;
  std::string unix_socket;  // if set, what is connected to; the URL's host then only names it in requests
  bool uses_get = false;    // for HTTP: each Post is a GET, and its body must be empty
};

struct Reply {
  int status = 0;              // HTTP's
  HttpHeaders headers;         // for gRPC, headers and trailers together, undecoded
  std::string body;            // for gRPC, the message without its frame; empty if there is none
  bool is_compressed = false;  // a gRPC server may answer a gzipped request in kind
};

// Posts to one URL, over a connection that it keeps between calls. It must go before the loop and the pool.
class Client {
 public:
  // An error's system_code is EMSGSIZE if the reply passed its limit. Every other failure is worth a retry.
  using Done = std::function<void(Result<Reply>)>;

  virtual ~Client() = default;

  // One call at a time, and `body` must stay valid until `done`. That runs once, later, on the loop, unless
  // the client is gone by then. It may post again or destroy the client.
  virtual void Post(std::string_view body, bool is_gzipped, Duration timeout, Done done) = 0;
};

// HTTP/1.1. Adds Host, Content-Length and Content-Encoding.
std::unique_ptr<Client> MakeHttpClient(EventLoop& loop, BlockingPool& pool, ClientOptions options);

// Unary gRPC to the method whose path is url.target. Adds content-type, te, grpc-encoding and grpc-timeout.
// A reply with status 200 always has a grpc-status.
std::unique_ptr<Client> MakeGrpcClient(EventLoop& loop, BlockingPool& pool, ClientOptions options);

}  // namespace rigwatch::net
