#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rigwatch::sources::cuda {

// The functions that a 64-bit ELF file of this machine defines. The file is anyone's, may change while it is
// read, and may have symbol tables of a gigabyte, so they pass through a small buffer; libelf would load or
// map them whole. Whatever makes no sense is skipped.
class ElfFile {
 public:
  static constexpr std::size_t kLimitNameBytes = 1024;
  static constexpr std::uint64_t kLimitTableBytes = 1 << 30;

  struct Function {
    std::string name;
    std::uint64_t file_offset = 0;
    std::uint64_t size_bytes = 0;
  };

  // `fd` must outlive it.
  explicit ElfFile(int fd);

  // Those whose names start with "cu" or "__cu" and are wanted.
  std::vector<Function> FindCudaFunctions(const std::function<bool(std::string_view name)>& is_wanted) const;
  // For each offset, the function that holds it.
  std::vector<std::optional<Function>> FunctionsAt(std::span<const std::uint64_t> file_offsets) const;
  bool HasNameWith(std::string_view part) const;

 private:
  struct Table {
    Elf64_Shdr symbols;
    Elf64_Shdr names;
  };

  template <typename T>
  std::vector<T> ReadArray(std::uint64_t offset, std::size_t count) const;
  template <typename Visit>
  void ForEachFunction(const Table& table, Visit visit) const;
  template <typename Visit>
  void ForEachOccurrence(const Table& table, std::string_view text, Visit visit) const;
  std::string NameAt(const Table& table, std::uint64_t index) const;

  int fd_;
  std::vector<Elf64_Phdr> code_;
  std::vector<Table> tables_;
};

}  // namespace rigwatch::sources::cuda
