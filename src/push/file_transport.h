#pragma once

#include <memory>

#include "net/blocking_pool.h"
#include "push/options.h"
#include "push/transport.h"

namespace rigwatch::push {

// To `<signal>.jsonl`, one request a line. A full file becomes `<signal>.1.jsonl`, and so on.
std::unique_ptr<Transport> MakeFileTransport(net::BlockingPool& pool, Signal signal,
                                             const FileOptions& options);

}  // namespace rigwatch::push
