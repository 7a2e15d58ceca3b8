#pragma once

#include <memory>

#include "net/blocking_pool.h"
#include "push/options.h"
#include "push/transport.h"

namespace rigwatch::push {

// To an OTLP receiver, over HTTP or gRPC.
std::unique_ptr<Transport> MakeReceiverTransport(net::EventLoop& loop, net::BlockingPool& pool, Signal signal,
                                                 const ReceiverOptions& options,
                                                 std::string_view product_name);

}  // namespace rigwatch::push
