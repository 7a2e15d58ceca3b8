#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "net/client.h"
#include "push/options.h"
#include "push/transport.h"

namespace rigwatch::push {

// What OTLP says is to be done about a reply.
Verdict JudgeReply(Protocol protocol, const Result<net::Reply>& reply, std::int64_t now_unix_ns);

// Seconds, or an HTTP date.
std::optional<Duration> ParseRetryAfter(std::string_view text, std::int64_t now_unix_ns);

}  // namespace rigwatch::push
