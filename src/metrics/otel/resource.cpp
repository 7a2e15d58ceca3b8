#include "metrics/otel/resource.h"

#include "base/version.h"

namespace rigwatch::metrics::otel {
namespace {

std::string ArchitectureName(const std::string& uname_machine) {
  if (uname_machine == "x86_64") return "amd64";
  if (uname_machine == "aarch64") return "arm64";
  if (uname_machine == "ppc64le") return "ppc64";
  return uname_machine;
}

}  // namespace

ResourceAttributes DescribeResource(const HostIdentity& host, const ResourceAttributes& given) {
  ResourceAttributes attributes = given;
  attributes.insert({
      {"service.name", "rigwatch"},
      {"service.version", std::string(Version())},
      // In a pod the host name is the pod's, and changes with each restart.
      {"host.name", host.kubernetes_node.empty() ? host.host_name : host.kubernetes_node},
      {"host.id", host.machine_id},
      {"host.arch", ArchitectureName(host.architecture)},
      {"os.type", "linux"},
      {"os.name", host.os_name},
      {"os.version", host.os_version},
      {"os.description", host.os_description},
      {"k8s.node.name", host.kubernetes_node},
  });
  // Prometheus makes this the `instance` label, so it must outlast a restart, or every series would break.
  attributes.try_emplace("service.instance.id",
                         attributes["host.name"].empty() ? host.host_name : attributes["host.name"]);
  std::erase_if(attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return attributes;
}

}  // namespace rigwatch::metrics::otel
