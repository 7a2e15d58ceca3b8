#include "sources/gpu/nvidia/api.h"

#include <cerrno>

#include "base/format.h"

namespace rigwatch::sources::nvml {
namespace {

// Settings such as ECC and MIG change what a GPU supports.
constexpr Duration kAskAgainInterval = std::chrono::minutes(5);

int SystemCodeOf(Code code) {
  switch (code) {
    case kGpuIsLost:
    case kResetRequired:
    case kInsufficientPower:
    case kIrqIssue:
    case kCorruptedInforom:
      return ENODEV;
    case kUninitialized:
    case kDriverNotLoaded:
    case kLibraryNotFound:
    case kVersionMismatch:
      return ELIBBAD;
    case kNoPermission:
    case kOperatingSystem:
      return EACCES;
    case kNotFound:
    case kGpuNotFound:
      return ENOENT;
    default:
      return 0;
  }
}

}  // namespace

Api::Api(const SharedLibrary& library) : error_text(library.Find<const char*(Code)>("nvmlErrorString")) {
// NOLINTNEXTLINE(*-macro-usage, bugprone-macro-parentheses)
#define RIGWATCH_FIND(member, symbol, parameters) member.address = library.Find<Code parameters>(#symbol);
  RIGWATCH_NVML_FUNCTIONS(RIGWATCH_FIND)
#undef RIGWATCH_FIND
}

Error Api::Failure(std::string_view symbol, Code code) const {
  const char* const text = error_text != nullptr ? error_text(code) : nullptr;
  return {Format("{}: {} ({})", symbol, text != nullptr ? text : "error", static_cast<U32>(code)),
          SystemCodeOf(code)};
}

bool IsUnsupported(Code code) {
  return code == kNotSupported || code == kFunctionNotFound || code == kArgumentVersionMismatch ||
         code == kDeprecated || code == kVgpuEccNotSupported || code == kInvalidArgument;
}

void Caller::BeginRead(Report& report) {
  report_ = &report;
  fatal_.reset();
  last_failure_.reset();
  if (const MonotonicTime now = Now(); now >= ask_again_at_) {
    ask_again_at_ = now + kAskAgainInterval;
    AskEverythingAgain();
  }
}

void Caller::Judge(const char* symbol, std::uintptr_t variant, Code code) {
  const bool has_nothing_now = code == kNotFound || code == kNoData || code == kTimeout || code == kNotReady;
  if (code == kSuccess || code == kInsufficientSize || has_nothing_now) return;
  if (IsUnsupported(code)) {
    unsupported_.emplace(symbol, variant);
    return;
  }
  Error failure = api_.Failure(symbol, code);
  if (code == kGpuNotFound) failure.system_code = ELIBBAD;
  if (failure.system_code == ENODEV || failure.system_code == ELIBBAD) {
    fatal_ = std::move(failure);
  } else {
    report_->Lacks(failure);
    last_failure_ = std::move(failure);
  }
}

}  // namespace rigwatch::sources::nvml
