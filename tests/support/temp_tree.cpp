#include "support/temp_tree.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace rigwatch::test {

namespace fs = std::filesystem;

TempTree::TempTree() : root_(fs::temp_directory_path() / "rigwatch-test-XXXXXX") {
  if (::mkdtemp(root_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), root_);
}

TempTree::~TempTree() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string TempTree::Write(std::string_view path, std::string_view contents) const {
  std::string full = WithParents(path);
  const std::string draft = Path(".draft");
  std::ofstream(draft, std::ios::binary) << contents;
  fs::rename(draft, full);
  return full;
}

std::string TempTree::MakeFifo(std::string_view path) const {
  std::string full = WithParents(path);
  if (::mkfifo(full.c_str(), 0600) != 0) throw std::system_error(errno, std::generic_category(), full);
  return full;
}

void TempTree::MakeDirectory(std::string_view path) const { fs::create_directories(Path(path)); }

void TempTree::Link(std::string_view path, std::string_view target) const {
  fs::create_symlink(Path(target), WithParents(path));
}

void TempTree::Remove(std::string_view path) const { fs::remove_all(Path(path)); }

std::string TempTree::WithParents(std::string_view path) const {
  std::string full = Path(path);
  fs::create_directories(fs::path(full).parent_path());
  return full;
}

}  // namespace rigwatch::test
