#pragma once

#include <memory>
#include <optional>

#include "model/pods.h"
#include "net/client.h"
#include "sources/machine.h"
#include "sources/report.h"
#include "sources/workload/poller.h"

namespace rigwatch::sources {

// Keeps what the kubelet and the API server say of this node's pods. No sample ever waits for either.
class Kubernetes {
 public:
  explicit Kubernetes(Machine& machine);

  // What is known now. Asking keeps it fresh for some minutes.
  PodDirectory Directory(MonotonicTime now);
  // Says whether the last directory left a pod or a container without its name.
  void NoteMissingNames(bool are_missing);
  void AddProblems(Report& report) const;

 private:
  void AskKubelet();
  Result<std::vector<DeviceGrant>> ReadKubeletReply(const Result<net::Reply>& reply) const;
  void AskApiServer();
  Result<net::ClientOptions> ApiRequest();
  void OnApiReply(Result<net::Reply> reply);

  Machine& machine_;
  const KubernetesOptions& options_;
  PodDirectory directory_;
  std::optional<Poller> kubelet_poller_;
  std::optional<Poller> api_poller_;
  std::unique_ptr<net::Client> kubelet_client_;
  std::unique_ptr<net::Client> api_client_;
};

}  // namespace rigwatch::sources
