#include "metrics/otel/events.h"

#include "base/format.h"
#include "metrics/otel/sections.h"

namespace rigwatch::metrics::otel {
namespace {

using wire::LogRecord;

LogRecord Describe(const AgentStarted& /*event*/) {
  return {.event_name = "rigwatch.agent.start", .body = "The agent started"};
}

LogRecord Describe(const AgentStopping& /*event*/) {
  return {.event_name = "rigwatch.agent.stop", .body = "The agent was told to stop"};
}

LogRecord Describe(const SourceChangedState& change) {
  LogRecord record{
      .event_name = "rigwatch.source.state_change",
      .severity = change.state > SourceState::kAbsent ? wire::Severity::kWarning : wire::Severity::kInfo,
      .body = Format("Source {} is {}", Name(change.source), Name(change.state))};
  const auto add = [&](std::string_view key, std::string_view value) {
    record.attributes.push_back({std::string(key), std::string(value)});
  };
  add(kSource, Name(change.source));
  add(kSourceState, Name(change.state));
  if (change.previous_state) add("rigwatch.source.previous_state", Name(*change.previous_state));
  if (change.state != SourceState::kOk) add(kSourceReason, change.reason);
  return record;
}

}  // namespace

LogRecord ToLogRecord(const Event& event, std::int64_t observed_unix_ns) {
  LogRecord record = std::visit([](const auto& what) { return Describe(what); }, event.what);
  record.time_unix_ns = event.unix_ns;
  record.observed_unix_ns = observed_unix_ns;
  return record;
}

}  // namespace rigwatch::metrics::otel
