#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "apps/rigwatch/environment.h"
#include "apps/rigwatch/settings.h"

namespace rigwatch::app {

// By their three files. A context costs much memory, so the signals share one where they can.
using TlsContexts = std::map<std::array<std::string, 3>, std::shared_ptr<net::TlsContext>>;

// Judges `settings.receiver`, whose endpoint is set. May add to `settings.warnings`.
Result<push::ReceiverOptions> MakeReceiverOptions(push::Signal signal, const Environment& environment,
                                                  TlsContexts& tls_contexts, Settings& settings);

}  // namespace rigwatch::app
