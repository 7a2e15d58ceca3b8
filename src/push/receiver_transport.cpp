#include "push/receiver_transport.h"

#include <algorithm>

#include "base/base64.h"
#include "base/format.h"
#include "base/text.h"
#include "base/version.h"
#include "push/verdicts.h"
#include "wire/gzip.h"
#include "wire/otlp/json.h"

namespace rigwatch::push {
namespace {

net::ClientOptions CompleteClientOptions(Signal signal, const ReceiverOptions& options,
                                         std::string_view product_name) {
  net::ClientOptions client = options.client;
  const bool has_user_agent = std::ranges::any_of(client.headers, [](const net::HttpHeader& header) {
    return EqualsIgnoringCase(header.name, "User-Agent");
  });
  if (!has_user_agent) client.headers.push_back({"User-Agent", Format("{}/{}", product_name, Version())});
  if (options.protocol == Protocol::kGrpc) {
    client.url.target = signal == Signal::kMetrics
                            ? "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"
                            : "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
  } else {
    client.headers.push_back({"Content-Type", options.protocol == Protocol::kHttpJson
                                                  ? "application/json"
                                                  : "application/x-protobuf"});
  }
  return client;
}

class ReceiverTransport final : public Transport {
 public:
  ReceiverTransport(Signal signal, ReceiverOptions options, std::unique_ptr<net::Client> client)
      : signal_(signal), options_(std::move(options)), client_(std::move(client)) {}

  std::string Describe() const override {
    return Format("{} ({})", ToString(options_.client.url),
                  kProtocolNames[static_cast<std::size_t>(options_.protocol)]);
  }

  Result<std::size_t> Prepare(std::string_view protobuf) override {
    const auto body =
        options_.protocol == Protocol::kHttpJson ? wire::otlp::ToJson(signal_, protobuf, json_) : protobuf;
    if (!body) return body.error();
    body_ = *body;
    return body_.size();
  }

  void Send(std::function<void(const Verdict&)> done) override {
    const std::string_view body = options_.uses_gzip ? gzip_.Compress(body_) : body_;
    client_->Post(body, options_.uses_gzip, options_.timeout,
                  [this, done = std::move(done)](const Result<net::Reply>& reply) {
                    Verdict verdict = JudgeReply(options_.protocol, reply, UnixNanosecondsNow());
                    MakeFitForLog(verdict.message);
                    done(verdict);
                  });
  }

 private:
  // A receiver may quote the credentials that it did not like.
  void MakeFitForLog(std::string& message) const {
    constexpr std::size_t kShortestSecretBytes = 4;
    constexpr std::size_t kSearchedBytes = 32 << 10;
    constexpr std::size_t kShownBytes = 300;
    if (message.empty()) return;
    message.resize(std::min(message.size(), kSearchedBytes));
    // All are found before any is replaced, since one secret may hold another.
    std::vector<bool> is_secret(message.size());
    const auto hide = [&](std::string_view secret) {
      if (secret.size() < kShortestSecretBytes) return;
      for (std::size_t at = message.find(secret); at != std::string::npos;
           at = message.find(secret, at + 1)) {
        std::fill_n(is_secret.begin() + static_cast<std::ptrdiff_t>(at), secret.size(), true);
      }
    };
    for (const net::HttpHeader& header : options_.client.headers) {
      hide(header.value);
      hide(std::string_view(header.value).substr(header.value.rfind(' ') + 1));  // the token after a scheme
    }
    const net::Url& url = options_.client.url;
    hide(EncodeBase64(url.user_info));
    hide(std::string_view(url.user_info).substr(url.user_info.find(':') + 1));
    if (const std::size_t query_at = url.target.find('?'); query_at != std::string::npos) {
      for (const std::string& parameter : SplitList(url.target.substr(query_at + 1), '&')) {
        const std::string value = parameter.substr(parameter.find('=') + 1);
        hide(value);
        if (const auto decoded = net::PercentDecode(value)) hide(*decoded);
      }
    }
    std::string shown;
    for (std::size_t i = 0; i < message.size(); ++i) {
      if (!is_secret[i]) shown += message[i];
      if (is_secret[i] && (i == 0 || !is_secret[i - 1])) shown += "***";
    }
    message = std::move(shown);
    if (message.size() > kShownBytes) message = message.substr(0, kShownBytes) + "...";
  }

  Signal signal_;
  ReceiverOptions options_;
  ByteBuffer json_;
  wire::GzipCompressor gzip_;
  std::string_view body_;
  std::unique_ptr<net::Client> client_;
};

}  // namespace

std::unique_ptr<Transport> MakeReceiverTransport(net::EventLoop& loop, net::BlockingPool& pool, Signal signal,
                                                 const ReceiverOptions& options,
                                                 std::string_view product_name) {
  const auto make_client = options.protocol == Protocol::kGrpc ? net::MakeGrpcClient : net::MakeHttpClient;
  return std::make_unique<ReceiverTransport>(
      signal, options, make_client(loop, pool, CompleteClientOptions(signal, options, product_name)));
}

}  // namespace rigwatch::push
