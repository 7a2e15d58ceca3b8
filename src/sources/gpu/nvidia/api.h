#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/shared_library.h"
#include "sources/gpu/nvidia/abi.h"
#include "sources/report.h"

namespace rigwatch::sources::nvml {

template <typename Signature>
struct Function {
  const char* symbol;
  Signature* address = nullptr;

  template <typename... Arguments>
  Code operator()(Arguments... arguments) const {
    return address == nullptr ? kFunctionNotFound : address(arguments...);
  }
};

// NVML's functions. One that the library lacks answers kFunctionNotFound.
struct Api {
  explicit Api(const SharedLibrary& library);

  // With the errno value that GpuReader::Read gives that kind of failure.
  Error Failure(std::string_view symbol, Code code) const;

// NOLINTNEXTLINE(*-macro-usage, bugprone-macro-parentheses)
#define RIGWATCH_DECLARE(member, symbol, parameters) Function<Code parameters> member{#symbol};
  RIGWATCH_NVML_FUNCTIONS(RIGWATCH_DECLARE)
#undef RIGWATCH_DECLARE
  const char* (*error_text)(Code) = nullptr;
};

bool IsUnsupported(Code code);

// Makes the calls of one read of one GPU, and sorts their failures: what is unsupported is not asked again
// for a while, what ends the GPU or the library ends the read, and the rest costs only its own reading.
class Caller {
 public:
  explicit Caller(const Api& api) : api_(api) {}

  void BeginRead(Report& report);
  const std::optional<Error>& fatal() const { return fatal_; }
  const std::optional<Error>& last_failure() const { return last_failure_; }
  void AskEverythingAgain() { unsupported_.clear(); }

  // `variant` tells apart the uses of one function that a GPU may support separately.
  template <typename Signature, typename... Arguments>
  Code CallVariant(std::uintptr_t variant, const Function<Signature>& function, Arguments... arguments) {
    if (fatal_) return kGpuIsLost;
    if (!IsWorthAsking(function.symbol, variant)) return kNotSupported;
    const Code code = function(arguments...);
    Judge(function.symbol, variant, code);
    return code;
  }
  template <typename Signature, typename... Arguments>
  bool operator()(const Function<Signature>& function, Device device, Arguments... arguments) {
    return CallVariant(reinterpret_cast<std::uintptr_t>(device), function, device, arguments...) == kSuccess;
  }

  bool IsWorthAsking(const char* symbol, std::uintptr_t variant) const {
    return !unsupported_.contains({symbol, variant});
  }
  void Judge(const char* symbol, std::uintptr_t variant, Code code);

 private:
  const Api& api_;
  Report* report_ = nullptr;
  std::optional<Error> fatal_;
  std::optional<Error> last_failure_;
  std::set<std::pair<const char*, std::uintptr_t>> unsupported_;
  MonotonicTime ask_again_at_;
};

}  // namespace rigwatch::sources::nvml
