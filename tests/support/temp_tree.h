#pragma once

#include <string>
#include <string_view>

namespace rigwatch::test {

// A directory of the test's own, removed at the end. Paths are relative to it, and parents are made as
// needed.
class TempTree {
 public:
  TempTree();
  ~TempTree();
  TempTree(const TempTree&) = delete;
  TempTree& operator=(const TempTree&) = delete;

  const std::string& root() const { return root_; }
  std::string Path(std::string_view path) const { return root_ + "/" + std::string(path); }

  // Puts a new file in place of any old one, as a careful writer does. Returns its full path.
  std::string Write(std::string_view path, std::string_view contents) const;
  std::string MakeFifo(std::string_view path) const;
  void MakeDirectory(std::string_view path) const;
  void Link(std::string_view path, std::string_view target) const;
  void Remove(std::string_view path) const;

 private:
  std::string WithParents(std::string_view path) const;

  std::string root_;
};

}  // namespace rigwatch::test
