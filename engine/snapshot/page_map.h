// Finds the pages that a process has written since it forked, or was forked.
//
// A fork leaves every private page shared and write-protected. The first write copies the page, and Linux
// then shows it in /proc/self/pagemap as anonymous and mapped only once. That covers the kernel's own writes
// too, and needs no privilege. See Documentation/admin-guide/mm/pagemap.rst in Linux.
#pragma once

#include <cstdint>

#include "engine/base/address_range.h"

namespace reweave::engine::snapshot {

class PageMap {
 public:
  PageMap();
  ~PageMap();
  PageMap(const PageMap&) = delete;
  PageMap& operator=(const PageMap&) = delete;

  /// Calls `found` with each such page of `range`, in order. Returns false if the kernel will not say, or
  /// would take too long.
  template <class Found>
  bool find_written(AddressRange range, Found found) {
    return scan(range, {&found, [](void* self, std::uintptr_t page) { (*static_cast<Found*>(self))(page); }});
  }

 private:
  struct Visitor {
    void* self;
    void (*visit)(void* self, std::uintptr_t page);
  };

  bool scan(AddressRange range, Visitor visitor);
  [[nodiscard]] bool read_entries(AddressRange range, Visitor visitor) const;

  long file_;
  bool can_skip_holes_ = true;
};

}  // namespace reweave::engine::snapshot
