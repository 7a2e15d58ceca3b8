#include "apps/rigwatch/commands.h"

#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "base/format.h"
#include "base/version.h"
#include "heads/resource/resource.h"
#include "heads/serve/routes.h"
#include "heads/snapshot/snapshot_json.h"

namespace rigwatch::app {
namespace {

Result<> Print(std::string_view text) { return WriteAll(STDOUT_FILENO, "standard output", text); }

Snapshot SampleOnce(const Settings& settings, Viewer& viewer) {
  net::EventLoop loop;
  Sampler sampler(loop, settings.sampler);
  Snapshot result;
  sampler.Sample(viewer, [&](const Snapshot& snapshot) {
    result = snapshot;
    loop.Stop();
  });
  loop.Run();
  return result;
}

Result<> Serve(const Settings& settings) {
  // A log reader that goes away must not take the agent along.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  net::EventLoop loop;
  loop.OnTermination([&] { loop.Stop(); });
  Sampler sampler(loop, settings.sampler);
  heads::Routes routes(sampler, settings.exposition);
  net::HttpServer server(loop, [&](const auto& exchange) { routes.Handle(exchange); }, settings.http);
  sampler.OnEachSample([&](AgentCounters& counters) {
    if (counters.refused_requests.empty()) {
      for (const std::string_view reason : net::kRefusalNames)
        counters.refused_requests.push_back({std::string(reason)});
    }
    for (std::size_t i = 0; i < net::kRefusalNames.size(); ++i) {
      counters.refused_requests[i].value = static_cast<std::int64_t>(server.refusals()[i]);
    }
  });

  const auto address = server.Listen(settings.listen);
  if (!address && address.error().system_code == EADDRINUSE)
    return Error{address.error().message + "; choose another with --listen"};
  if (!address) return address.error();
  // Whoever started the agent needs this line whatever the log level, and may have closed the stream.
  std::ignore = Print(Format("rigwatch {} serves http://{}/metrics\n", Version(), ToString(*address)));
  loop.Run();
  return {};
}

Result<> Dump(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  if (invocation.dump_format == DumpFormat::kJson) {
    Viewer everything(SourceSet::All(), true);
    return Print(heads::SnapshotJson(SampleOnce(settings, everything)));
  }
  heads::Exposition exposition(invocation.vocabulary.value_or(metrics::VocabularyId::kOtel),
                               settings.exposition);
  const Snapshot snapshot = SampleOnce(settings, exposition.viewer());
  const bool is_open_metrics = invocation.dump_format == DumpFormat::kOpenMetrics;
  // There is no scraper to ask, so names come out as the translation strategy makes them.
  const wire::ScrapeFormat format{
      is_open_metrics ? wire::TextDialect::kOpenMetrics100 : wire::TextDialect::kPrometheus100,
      wire::Escaping::kAllowUtf8};
  return Print(wire::PrometheusTextEncoder(settings.exposition.translation)
                   .Encode(exposition.Translate(snapshot), format));
}

Result<> ShowResource(const Invocation& invocation) {
  Viewer viewer(kMeterSources, true);
  const ResourceMeters meters = ReadMeters(SampleOnce(invocation.settings, viewer));
  return Print(invocation.wants_json ? heads::ResourceJson(meters) : heads::ResourceText(meters));
}

Result<> ListMetrics(const Invocation& invocation) {
  std::vector<metrics::VocabularyId> vocabularies;
  for (std::size_t i = 0; i < metrics::kVocabularyNames.size(); ++i) {
    const auto id = static_cast<metrics::VocabularyId>(i);
    if (invocation.vocabulary.value_or(id) == id) vocabularies.push_back(id);
  }
  auto format = invocation.wants_json ? heads::CatalogueFormat::kJson : heads::CatalogueFormat::kText;
  if (invocation.wants_markdown) format = heads::CatalogueFormat::kMarkdown;
  const Settings& settings = invocation.settings;
  return Print(
      heads::Catalogue(vocabularies, settings.sampler.enabled, settings.exposition.translation, format));
}

}  // namespace

Result<> Run(const Invocation& invocation) {
  SetLogLevel(invocation.settings.log_level);
  switch (invocation.command) {
    case Command::kServe:
      return Serve(invocation.settings);
    case Command::kDump:
      return Dump(invocation);
    case Command::kResource:
      return ShowResource(invocation);
    case Command::kMetrics:
      return ListMetrics(invocation);
    case Command::kShowText:
      break;
  }
  return Print(invocation.text);
}

}  // namespace rigwatch::app
