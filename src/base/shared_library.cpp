#include "base/shared_library.h"

#include <dlfcn.h>

#include <cerrno>

namespace rigwatch {

Result<SharedLibrary> SharedLibrary::Load(std::initializer_list<const char*> sonames) {
  Error first_error{.system_code = ENOENT};
  for (const char* const soname : sonames) {
    if (void* const handle = ::dlopen(soname, RTLD_LAZY | RTLD_LOCAL)) return SharedLibrary(handle);
    const char* const cause = ::dlerror();
    if (first_error.message.empty()) first_error.message = cause != nullptr ? cause : soname;
  }
  return first_error;
}

void* SharedLibrary::FindAddress(const char* symbol) const { return ::dlsym(handle_, symbol); }

}  // namespace rigwatch
