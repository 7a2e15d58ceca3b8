#include "sources/cuda/tracer/elf_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace rigwatch::sources::cuda {
namespace {

#if defined(__x86_64__)
constexpr Elf64_Half kMachine = EM_X86_64;
#else
constexpr Elf64_Half kMachine = EM_AARCH64;
#endif

constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::size_t kLimitSegments = 256;
constexpr std::size_t kLimitMatches = 1024;

}  // namespace

// Fewer than `count` where the file ends.
template <typename T>
std::vector<T> ElfFile::ReadArray(std::uint64_t offset, std::size_t count) const {
  std::vector<T> items(count);
  const ssize_t size = ::pread(fd_, items.data(), count * sizeof(T), static_cast<off_t>(offset));
  items.resize(std::max<ssize_t>(size, 0) / sizeof(T));
  return items;
}

ElfFile::ElfFile(int fd) : fd_(fd) {
  const auto headers = ReadArray<Elf64_Ehdr>(0, 1);
  if (headers.empty()) return;
  const Elf64_Ehdr& header = headers[0];
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != kMachine || header.e_phentsize != sizeof(Elf64_Phdr) ||
      header.e_shentsize != sizeof(Elf64_Shdr) || header.e_phnum > kLimitSegments)
    return;
  code_ = ReadArray<Elf64_Phdr>(header.e_phoff, header.e_phnum);
  std::erase_if(code_, [](const Elf64_Phdr& segment) {
    return segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0;
  });
  const auto sections = ReadArray<Elf64_Shdr>(header.e_shoff, header.e_shnum);
  for (const Elf64_Word type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto symbols = std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
    if (symbols == sections.end() || symbols->sh_link >= sections.size()) continue;
    const Elf64_Shdr& names = sections[symbols->sh_link];
    if (symbols->sh_size <= kLimitTableBytes && names.sh_size <= kLimitTableBytes)
      tables_.push_back({*symbols, names});
  }
}

template <typename Visit>
void ElfFile::ForEachFunction(const Table& table, Visit visit) const {
  const std::uint64_t count = table.symbols.sh_size / sizeof(Elf64_Sym);
  for (std::uint64_t first = 0; first < count;) {
    const auto symbols =
        ReadArray<Elf64_Sym>(table.symbols.sh_offset + (first * sizeof(Elf64_Sym)),
                             std::min<std::uint64_t>(count - first, kChunkBytes / sizeof(Elf64_Sym)));
    if (symbols.empty()) return;
    first += symbols.size();
    for (const Elf64_Sym& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const auto segment = std::ranges::find_if(
          code_, [&](const Elf64_Phdr& code) { return symbol.st_value - code.p_vaddr < code.p_filesz; });
      if (segment != code_.end()) visit(symbol, symbol.st_value - segment->p_vaddr + segment->p_offset);
    }
  }
}

// `visit` gets the index of each, and the rest of the name from there.
template <typename Visit>
void ElfFile::ForEachOccurrence(const Table& table, std::string_view text, Visit visit) const {
  for (std::uint64_t start = 0; start < table.names.sh_size; start += kChunkBytes) {
    const auto bytes = ReadArray<char>(
        table.names.sh_offset + start,
        std::min<std::uint64_t>(table.names.sh_size - start, kChunkBytes + (2 * kLimitNameBytes)));
    if (bytes.empty()) return;
    const std::string_view chunk(bytes.data(), bytes.size());
    for (std::size_t at = chunk.find(text); at < kChunkBytes; at = chunk.find(text, at + 1)) {
      const std::string_view rest = chunk.substr(at, kLimitNameBytes);
      visit(start + at, rest.substr(0, rest.find('\0')));
    }
  }
}

std::string ElfFile::NameAt(const Table& table, std::uint64_t index) const {
  if (index >= table.names.sh_size) return {};
  const auto bytes = ReadArray<char>(table.names.sh_offset + index,
                                     std::min<std::uint64_t>(table.names.sh_size - index, kLimitNameBytes));
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

std::vector<ElfFile::Function> ElfFile::FindCudaFunctions(
    const std::function<bool(std::string_view)>& is_wanted) const {
  std::vector<Function> functions;
  for (const Table& table : tables_) {
    // A name may be the tail of another, so they are not found by splitting the table.
    std::map<std::uint64_t, std::string> names;
    const auto note = [&](std::uint64_t index, std::string_view name) {
      // A static symbol table may spell out the version.
      name = name.substr(0, name.find('@'));
      if (names.size() < kLimitMatches && is_wanted(name)) names.emplace(index, name);
    };
    ForEachOccurrence(table, "cu", [&](std::uint64_t index, std::string_view name) {
      note(index, name);
      if (name.starts_with("cuda") && index >= 2 && is_wanted("__" + std::string(name)))
        note(index - 2, NameAt(table, index - 2));
    });
    if (names.empty()) continue;
    ForEachFunction(table, [&](const Elf64_Sym& symbol, std::uint64_t file_offset) {
      if (const auto name = names.find(symbol.st_name);
          name != names.end() && functions.size() < kLimitMatches)
        functions.push_back({name->second, file_offset, symbol.st_size});
    });
  }
  return functions;
}

std::vector<std::optional<ElfFile::Function>> ElfFile::FunctionsAt(
    std::span<const std::uint64_t> file_offsets) const {
  std::multimap<std::uint64_t, std::size_t> sought;
  for (std::size_t i = 0; i < file_offsets.size(); ++i) sought.emplace(file_offsets[i], i);
  std::vector<std::optional<Function>> functions(file_offsets.size());
  for (const Table& table : tables_) {
    if (sought.empty()) break;
    ForEachFunction(table, [&](const Elf64_Sym& symbol, std::uint64_t file_offset) {
      for (auto next = sought.lower_bound(file_offset);
           next != sought.end() && next->first - file_offset < symbol.st_size; next = sought.erase(next))
        functions[next->second] = {NameAt(table, symbol.st_name), file_offset, symbol.st_size};
    });
  }
  return functions;
}

bool ElfFile::HasNameWith(std::string_view part) const {
  bool is_found = false;
  for (const Table& table : tables_)
    ForEachOccurrence(table, part,
                      [&](std::uint64_t /*index*/, std::string_view /*name*/) { is_found = true; });
  return is_found;
}

}  // namespace rigwatch::sources::cuda
