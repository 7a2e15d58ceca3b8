#include "apps/rigwatch/workload_settings.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::app {
namespace {

using sources::KubernetesOptions;
using sources::ProcessOptions;

constexpr std::size_t kLimitPodLabels = 16;
constexpr std::size_t kLimitNameBytes = 253;
constexpr std::size_t kLimitLabelKeyBytes = 317;

bool IsName(std::string_view text, std::string_view punctuation, std::size_t limit_bytes) {
  return !text.empty() && text.size() <= limit_bytes && std::ranges::all_of(text, [&](char c) {
    return IsAlphanumeric(c) || punctuation.find(c) != std::string_view::npos;
  });
}

Result<> SetPodLabels(const Words& words, Settings& settings) {
  if (words.size() > kLimitPodLabels)
    return Error{Format("more than the limit of {} labels", kLimitPodLabels)};
  std::map<std::string, std::string> by_plain_name;
  for (const std::string& key : words) {
    if (!IsName(key, "-_./", kLimitLabelKeyBytes) || !IsAlphanumeric(key.front()) ||
        !IsAlphanumeric(key.back()))
      return Error{Format("\"{}\" is not the key of a label", key)};
    // Prometheus makes one underscore of each run of other characters.
    std::string plain;
    for (const char c : key) {
      if (IsAlphanumeric(c) || !plain.ends_with('_')) plain += IsAlphanumeric(c) ? c : '_';
    }
    if (const auto [other, is_new] = by_plain_name.emplace(plain, key); !is_new)
      return Error{Format(R"("{}" and "{}" would be one label in Prometheus)", other->second, key)};
  }
  settings.sampler.sources.kubernetes.pod_labels = words;
  return {};
}

Result<> SetApiServer(const Words& words, Settings& settings) {
  auto url = net::ParseUrl(words.front());
  if (url && url->target.find('?') != std::string::npos) return Error{"the URL may have no query"};
  return Store(settings.sampler.sources.kubernetes.api_server, std::move(url));
}

template <std::string KubernetesOptions::* kMember>
Result<> SetText(const Words& words, Settings& settings) {
  settings.sampler.sources.kubernetes.*kMember = words.front();
  return {};
}

template <bool ProcessOptions::* kMember>
Result<> SetSwitch(const Words& words, Settings& settings) {
  return Store(settings.sampler.sources.process.*kMember, SwitchIn(words));
}

constexpr auto kSettings = std::to_array<Setting>({
    {.key = "process.command_line",
     .shape = Shape::kSwitch,
     .apply = SetSwitch<&ProcessOptions::shows_command_line>,
     .foreign_variable = "OTEL_GPU_PROCESS_CMDLINE"},
    {.key = "process.command_line_max_bytes",
     .shape = Shape::kInteger,
     .apply =
         [](const Words& words, Settings& settings) {
           return Store(settings.sampler.sources.process.limit_command_line_bytes,
                        IntegerIn(words, 1, 16'384));
         },
     .foreign_variable = "OTEL_GPU_PROCESS_CMDLINE_MAX_LEN"},
    {"process.mask_secrets", Shape::kSwitch, SetSwitch<&ProcessOptions::masks_secrets>},
    {"process.max_owners", Shape::kInteger,
     [](const Words& words, Settings& settings) {
       return Store(settings.sampler.sources.process.limit_owners, IntegerIn(words, 1, 16'384));
     }},
    {"process.expiry_ms", Shape::kInteger,
     [](const Words& words, Settings& settings) {
       return Store(settings.sampler.sources.process.expiry, MillisecondsIn(words, 0, 86'400'000));
     }},
    {"kubernetes.node_name", Shape::kText,
     [](const Words& words, Settings& settings) {
       return Store(settings.kubernetes_node, Result(words.front()));
     }},
    {.key = "kubernetes.pod_resources",
     .shape = Shape::kSwitch,
     .apply = [](const Words& words,
                 Settings& settings) { return Store(settings.asks_kubelet, SwitchIn(words)); },
     .foreign_variable = "OPENLIT_K8S_POD_RESOURCES"},
    {.key = "kubernetes.pod_resources_socket",
     .shape = Shape::kText,
     .apply = SetText<&KubernetesOptions::pod_resources_socket>,
     .foreign_variable = "POD_RESOURCES_SOCKET"},
    {.key = "kubernetes.pod_lookup",
     .shape = Shape::kSwitch,
     .apply = [](const Words& words,
                 Settings& settings) { return Store(settings.asks_pod_api, SwitchIn(words)); },
     .foreign_variable = "OPENLIT_K8S_POD_LOOKUP"},
    {"kubernetes.api_server", Shape::kText, SetApiServer},
    {"kubernetes.token_file", Shape::kText, SetText<&KubernetesOptions::token_file>},
    {"kubernetes.ca_file", Shape::kText, SetText<&KubernetesOptions::certificate_authority_file>},
    {"kubernetes.pod_labels", Shape::kList, SetPodLabels},
});

// The address and the files that Kubernetes gives to every pod.
Result<> UseServiceAccount(const Environment& environment, KubernetesOptions& options) {
  const std::string_view host = ValueOf(environment, "KUBERNETES_SERVICE_HOST");
  const std::string_view port = ValueOf(environment, "KUBERNETES_SERVICE_PORT");
  if (host.empty())
    return Error{"kubernetes.pod_lookup: outside a cluster, kubernetes.api_server must be set"};
  const bool needs_brackets = host.find(':') != std::string_view::npos && !host.starts_with('[');
  auto url = net::ParseUrl(Format("https://{}:{}", needs_brackets ? Format("[{}]", host) : std::string(host),
                                  port.empty() ? "443" : port));
  if (!url) return Error{"KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT: " + url.error().message};
  options.api_server = std::move(*url);
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount/";
  if (options.token_file.empty()) options.token_file = folder + "token";
  if (options.certificate_authority_file.empty()) options.certificate_authority_file = folder + "ca.crt";
  return {};
}

}  // namespace

std::span<const Setting> WorkloadSettings() { return kSettings; }

Result<> SetUpKubernetes(const Environment& environment, Settings& settings) {
  KubernetesOptions& options = settings.sampler.sources.kubernetes;
  const bool is_in_cluster = !ValueOf(environment, "KUBERNETES_SERVICE_HOST").empty();

  std::string& socket = options.pod_resources_socket;
  if (!settings.asks_kubelet.value_or(is_in_cluster || !socket.empty())) {
    socket.clear();
  } else if (socket.empty()) {
    socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
    if (const std::string& root = settings.sampler.sources.root; root != "/" && PathExists(root + socket))
      socket = root + socket;
    // Every pod has the cluster's variables, but few are given the socket.
    if (!settings.asks_kubelet && !PathExists(socket.substr(0, socket.rfind('/')))) socket.clear();
  }

  options.node_name = settings.kubernetes_node;
  if (!settings.asks_pod_api.value_or(options.api_server || (is_in_cluster && !options.node_name.empty()))) {
    options.api_server.reset();
    return {};
  }
  if (!IsName(options.node_name, "-.", kLimitNameBytes))
    return Error{"the pod API needs the name of this node, in kubernetes.node_name or K8S_NODE_NAME"};
  return options.api_server ? Result<>() : UseServiceAccount(environment, options);
}

}  // namespace rigwatch::app
