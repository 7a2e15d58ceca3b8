#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "model/snapshot.h"
#include "wire/series_table.h"

namespace rigwatch::metrics {

using wire::Decimal;
using wire::Family;
using wire::Kind;
using wire::Labels;
using wire::LabelSet;
using wire::Times;
using wire::Value;

// The metrics of one source in one vocabulary. A section declares each as a member, and fills them.
class Section {
 public:
  explicit Section(wire::SeriesTable& table) : table_(table) {}
  virtual ~Section() = default;
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  // Called before each Fill.
  virtual void Rewind() {}
  virtual void Fill(const Snapshot& snapshot) = 0;

  const std::vector<const Family*>& shared() const { return shared_; }

 protected:
  using Keys = std::initializer_list<std::string_view>;

  Family& Declare(Kind kind, std::string_view name, std::string_view unit, std::string_view help,
                  Keys keys = {}) {
    return table_.Declare({name, kind, unit, help, keys});
  }
  // A family that an earlier section declared, to which this one adds points with more attributes.
  Family& Share(std::string_view name, Keys more_keys) {
    Family& family = table_.Declared(name);
    family.AddAttributeKeys(more_keys);
    shared_.push_back(&family);
    return family;
  }
  LabelSet Intern(std::initializer_list<wire::Attribute> attributes) { return table_.Intern(attributes); }
  wire::SeriesTable& table() { return table_; }

 private:
  wire::SeriesTable& table_;
  std::vector<const Family*> shared_;
};

}  // namespace rigwatch::metrics
