#pragma once

#include "model/event.h"
#include "wire/log_record.h"

namespace rigwatch::metrics::otel {

// The event under its exported name, with no resource yet.
wire::LogRecord ToLogRecord(const Event& event, std::int64_t observed_unix_ns);

}  // namespace rigwatch::metrics::otel
