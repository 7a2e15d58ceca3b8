#pragma once

#include <initializer_list>

#include "base/result.h"

namespace rigwatch {

// A library that is loaded at run time, and stays loaded.
class SharedLibrary {
 public:
  // The first of the names that loads. Fails with ENOENT if none does.
  static Result<SharedLibrary> Load(std::initializer_list<const char*> sonames);

  // Null if the library lacks it.
  template <typename Function>
  Function* Find(const char* symbol) const {
    return reinterpret_cast<Function*>(FindAddress(symbol));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* FindAddress(const char* symbol) const;

  void* handle_;
};

}  // namespace rigwatch
