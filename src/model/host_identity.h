#pragma once

#include <string>

namespace rigwatch {

// What the machine is called and what it runs. Each is empty if unknown.
struct HostIdentity {
  std::string host_name;
  std::string machine_id;
  std::string architecture;  // as uname has it
  std::string os_name;
  std::string os_version;
  std::string os_description;
  std::string kubernetes_node;
};

}  // namespace rigwatch
