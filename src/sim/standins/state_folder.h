#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>

namespace rigwatch::standins {

// A folder under $RIGWATCH_SIM_NODE/state/, with one value a file. Nothing is cached.
class StateFolder {
 public:
  explicit StateFolder(const std::string& name) {
    const char* const node = std::getenv("RIGWATCH_SIM_NODE");
    if (node != nullptr) path_ = std::string(node) + "/state/" + name;
  }

  bool Has(const std::string& file) const {
    return !path_.empty() && ::access((path_ + "/" + file).c_str(), F_OK) == 0;
  }

  std::optional<std::string> Text(const std::string& file) const {
    if (path_.empty()) return std::nullopt;
    std::ifstream stream(path_ + "/" + file);
    std::string line;
    if (!std::getline(stream, line)) return std::nullopt;
    return line;
  }

  // Decimal, or hexadecimal with 0x. A negative number wraps, so -1 is all ones in any width.
  std::optional<std::uint64_t> Integer(const std::string& file) const {
    const auto text = Text(file);
    if (!text) return std::nullopt;
    return std::strtoull(text->c_str(), nullptr, text->starts_with("0x") ? 16 : 10);
  }

  std::optional<double> Real(const std::string& file) const {
    const auto text = Text(file);
    if (!text) return std::nullopt;
    return std::strtod(text->c_str(), nullptr);
  }

  // What returns/<function>, or else returns/all, tells a call to return. 0 lets it go on.
  std::uint32_t ForcedStatus(const std::string& function) const {
    auto status = Integer("returns/" + function);
    if (!status) status = Integer("returns/all");
    return static_cast<std::uint32_t>(status.value_or(0));
  }

 private:
  std::string path_;
};

// The stand-ins write by offset, and share no declaration with the agent: a slip in either then shows.
template <typename Field, typename Value>
void Put(void* output, std::size_t offset, Value value) {
  const auto field = static_cast<Field>(value);
  std::memcpy(static_cast<char*>(output) + offset, static_cast<const void*>(&field), sizeof field);
}

inline void PutText(void* output, std::size_t offset, std::size_t capacity, const std::string& text) {
  char* const field = static_cast<char*>(output) + offset;
  field[text.copy(field, capacity - 1)] = '\0';
}

// From "0000:3b:00.0", as domain << 16 | bus << 8 | device << 3 | function.
inline std::uint64_t PackedPciAddress(const std::string& text) {
  std::uint64_t packed = 0;
  const char* next = text.c_str();
  for (const unsigned shift : {16U, 8U, 3U, 0U}) {
    char* end = nullptr;
    packed |= std::strtoull(next, &end, 16) << shift;
    next = *end == '\0' ? end : end + 1;
  }
  return packed;
}

}  // namespace rigwatch::standins
