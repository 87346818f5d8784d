// The objects whose operations a directed schedule does not count. See Directive::Kind::ignore. One whose
// `op` is `lock` stands for the mutexes on the heap and on stacks.
#pragma once

#include <algorithm>
#include <span>

#include "engine/core/task.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {

class Ignored {
 public:
  Ignored(std::span<const Directive> directives, const decltype(Lane::modules)& modules)
      : modules_(modules),
        ranges_(directives.begin(), std::ranges::find_if(directives, [](const Directive& directive) {
                  return directive.kind != Directive::Kind::ignore;
                })) {}

  /// A `resume` or the like goes with the operation before it.
  [[nodiscard]] bool covers(const Operation& operation, bool covered_last) const {
    if (ranges_.empty()) return false;
    if (is_sequel(operation.op)) return covered_last;
    if (operation.object == nullptr || operation.object->image != 0) return false;
    const std::uintptr_t address = operation.object->address;
    const std::span<const RawModule> modules = modules_.view();
    const auto module = std::ranges::find_if(
        modules, [address](const RawModule& each) { return address >= each.begin && address < each.end; });
    return std::ranges::any_of(ranges_, [&](const Directive& range) {
      if (range.op == Op::lock) return module == modules.end() && operation.object->kind == ObjectKind::mutex;
      if (module == modules.end()) return false;
      if (module != modules.begin()) return range.value == 0;
      return address - module->bias >= range.count && address - module->bias < range.value;
    });
  }

 private:
  const decltype(Lane::modules)& modules_;
  std::span<const Directive> ranges_;
};

}  // namespace reweave::engine
