#include "engine/memory/callbacks.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "engine/base/containers.h"
#include "engine/platform/imports.h"

namespace reweave::engine::memory {
namespace {

/// The detector models the synchronisation in these libraries, so their callbacks need no assumption.
constexpr auto kRuntimes =
    std::to_array<std::string_view>({"ld-linux", "linux-vdso.", "libc.", "libm.", "libgcc_s.", "libstdc++.",
                                     "libatomic.", "libreweave.", "libboost_context.", "libboost_fiber."});

}  // namespace

void forget_modules() {
  detector_cache().code_without_hooks.clear();
  span_without_hooks = {};
}

void note_if_without_hooks(const dl_phdr_info& module) {
  const std::string_view path = module.dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto is_it = [name](std::string_view runtime) { return name.starts_with(runtime); };
  if (std::ranges::any_of(kRuntimes, is_it) || imports_any(module, {"__tsan_init"})) return;
  LastingVector<AddressRange>& ranges = detector_cache().code_without_hooks;
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::uintptr_t begin = module.dlpi_addr + segment.p_vaddr;
    AddressRange& span = span_without_hooks;
    span = {ranges.empty() ? begin : std::min(span.begin, begin),
            std::max(span.end, begin + segment.p_memsz)};
    ranges.push({begin, begin + segment.p_memsz});
  }
}

bool is_without_hooks(Code code) {
  return std::ranges::any_of(detector_cache().code_without_hooks,
                             [code](const AddressRange& range) { return range.has(code); });
}

void note_return(TaskState& self, Code caller) {
  if (is_without_hooks(caller)) self.release(detector_state().returned_callbacks);
}

}  // namespace reweave::engine::memory
