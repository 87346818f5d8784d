#include "engine/memory/hooks/allocator_api.h"

#include <dlfcn.h>

#include <array>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "engine/memory/detector.h"
#include "engine/memory/heap.h"
#include "engine/platform/exports.h"
#include "engine/platform/imports.h"

namespace reweave::engine::memory {
namespace {

enum class HeapRole : std::uint8_t {
  allocate,
  allocate_into,  ///< Stores the block through its first argument, and returns 0.
  resize,
  free,
  drop_heap,  ///< May take back blocks without being given them.
};

struct HeapFunction {
  std::string_view name;  ///< A final `*` stands for any rest. The first row that matches counts.
  HeapRole role;
  std::uint8_t size = 0;   ///< Which argument is the size in bytes.
  bool has_count = false;  ///< The argument before it is a factor.
  std::uint8_t block = 0;  ///< Which argument is the block that it resizes.
};

constexpr auto kHeapFunctions = std::to_array<HeapFunction>({
    {"_Znwm*", HeapRole::allocate},
    {"_Znam*", HeapRole::allocate},
    {"_ZdlPv*", HeapRole::free},
    {"_ZdaPv*", HeapRole::free},
    {"valloc", HeapRole::allocate},
    {"pvalloc", HeapRole::allocate},
    {"reallocarray", HeapRole::resize, 2, true},
    {"free_sized", HeapRole::free},
    {"free_aligned_sized", HeapRole::free},

    {"tc_malloc", HeapRole::allocate},
    {"tc_malloc_skip_new_handler", HeapRole::allocate},
    {"tc_new*", HeapRole::allocate},
    {"tc_valloc", HeapRole::allocate},
    {"tc_pvalloc", HeapRole::allocate},
    {"tc_calloc", HeapRole::allocate, 1, true},
    {"tc_memalign", HeapRole::allocate, 1},
    {"tc_posix_memalign", HeapRole::allocate_into, 2},
    {"tc_realloc", HeapRole::resize, 1},
    {"tc_free*", HeapRole::free},
    {"tc_cfree", HeapRole::free},
    {"tc_delete*", HeapRole::free},

    {"mi_malloc", HeapRole::allocate},
    {"mi_malloc_small", HeapRole::allocate},
    {"mi_malloc_aligned*", HeapRole::allocate},
    {"mi_zalloc*", HeapRole::allocate},
    {"mi_valloc", HeapRole::allocate},
    {"mi_pvalloc", HeapRole::allocate},
    {"mi_mallocn", HeapRole::allocate, 1, true},
    {"mi_calloc*", HeapRole::allocate, 1, true},
    {"mi_new_n", HeapRole::allocate, 1, true},
    {"mi_new_realloc", HeapRole::resize, 1},
    {"mi_new_reallocn", HeapRole::resize, 2, true},
    {"mi_new*", HeapRole::allocate},
    {"mi_memalign", HeapRole::allocate, 1},
    {"mi_aligned_alloc", HeapRole::allocate, 1},
    {"mi_posix_memalign", HeapRole::allocate_into, 2},
    {"mi_realloc", HeapRole::resize, 1},
    {"mi_reallocf", HeapRole::resize, 1},
    {"mi_realloc_aligned*", HeapRole::resize, 1},
    {"mi_rezalloc*", HeapRole::resize, 1},
    {"mi_reallocn", HeapRole::resize, 2, true},
    {"mi_reallocarray", HeapRole::resize, 2, true},
    {"mi_recalloc*", HeapRole::resize, 2, true},
    {"mi_free*", HeapRole::free},
    {"mi_heap_mallocn", HeapRole::allocate, 2, true},
    {"mi_heap_malloc*", HeapRole::allocate, 1},
    {"mi_heap_zalloc*", HeapRole::allocate, 1},
    {"mi_heap_calloc*", HeapRole::allocate, 2, true},
    {"mi_heap_alloc_new", HeapRole::allocate, 1},
    {"mi_heap_alloc_new_n", HeapRole::allocate, 2, true},
    {"mi_heap_reallocn", HeapRole::resize, 3, true, 1},
    {"mi_heap_realloc*", HeapRole::resize, 2, false, 1},
    {"mi_heap_rezalloc*", HeapRole::resize, 2, false, 1},
    {"mi_heap_recalloc*", HeapRole::resize, 3, true, 1},
    {"mi_heap_destroy", HeapRole::drop_heap},

    {"mallocx", HeapRole::allocate},
    {"rallocx", HeapRole::resize, 1},
    {"dallocx", HeapRole::free},
    {"sdallocx", HeapRole::free},
    {"mallctl", HeapRole::drop_heap},
    {"mallctlbymib", HeapRole::drop_heap},

    {"scalable_malloc", HeapRole::allocate},
    {"scalable_aligned_malloc", HeapRole::allocate},
    {"scalable_calloc", HeapRole::allocate, 1, true},
    {"scalable_posix_memalign", HeapRole::allocate_into, 2},
    {"scalable_realloc", HeapRole::resize, 1},
    {"scalable_aligned_realloc", HeapRole::resize, 1},
    {"scalable_free", HeapRole::free},
    {"scalable_aligned_free", HeapRole::free},
});

/// What each allocator calls the two functions of an Allocator.
constexpr auto kAllocatorNames = std::to_array<std::pair<const char*, const char*>>({
    {"free", "malloc_usable_size"},
    {"mi_free", "mi_usable_size"},
    {"tc_free", "tc_malloc_size"},
    {"scalable_free", "scalable_msize"},
});

/// Each function takes at most six words, and returns at most one.
using HeapArguments = std::array<std::uintptr_t, 6>;
using HeapEntry = void* (*)(std::uintptr_t, std::uintptr_t, std::uintptr_t, std::uintptr_t, std::uintptr_t,
                            std::uintptr_t);

struct WrappedFunction {
  HeapEntry original;
  const HeapFunction* kind;
  Allocator allocator;
};

/// More than any of the allocators has, so two can be used together.
constexpr std::size_t kMostWrappedFunctions = 128;

}  // namespace

struct AllocatorFunctions {
  LastingVector<WrappedFunction> wrapped;
};

namespace {

LastingVector<WrappedFunction>& wrapped_functions() {
  return (*detector_cache().allocator_functions).wrapped;
}

[[gnu::noinline]] void* call_allocator(std::size_t index, const HeapArguments& words, CallFrame call) {
  const auto [original, kind, allocator] = wrapped_functions()[index];
  TaskState* self = task_state_if_enabled();
  if (self == nullptr || self->is_in_allocator) return std::apply(original, words);
  const auto pass_on = [&, entry = original] {
    const AllocatorCall inside(*self);
    return std::apply(entry, words);
  };
  const std::size_t size = words[kind->size] * (kind->has_count ? words[kind->size - 1] : 1);
  void* const block = reinterpret_cast<void*>(words[kind->block]);
  switch (kind->role) {
    case HeapRole::allocate:
      return note_allocated(*self, pass_on(), size, call);
    case HeapRole::allocate_into: {
      void* const error = pass_on();
      if (static_cast<int>(reinterpret_cast<std::uintptr_t>(error)) == 0)
        note_allocated(*self, *static_cast<void**>(block), size, call);
      return error;
    }
    case HeapRole::resize: {
      const std::size_t old_size = block != nullptr ? check_release(*self, allocator, block, call) : 0;
      return note_resized(*self, block, old_size, pass_on(), size, call);
    }
    case HeapRole::free:
      if (block != nullptr) free_block(*self, allocator, block, call);
      return nullptr;
    case HeapRole::drop_heap:
      give_back_freed_blocks(*self);
      return pass_on();
  }
  return nullptr;
}

template <std::size_t Index>
void* heap_wrapper(std::uintptr_t first, std::uintptr_t second, std::uintptr_t third, std::uintptr_t fourth,
                   std::uintptr_t fifth, std::uintptr_t sixth) {
  return call_allocator(Index, {first, second, third, fourth, fifth, sixth}, REWEAVE_CALL);
}

constexpr auto kHeapWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<HeapEntry, sizeof...(Index)>{heap_wrapper<Index>...};
}(std::make_index_sequence<kMostWrappedFunctions>());

const link_map* module_with(void* code) {
  dl_find_object module{};
  return code != nullptr && _dl_find_object(code, &module) == 0 ? module.dlfo_link_map : nullptr;
}

/// The allocator whose library has `function`. The operator new of libstdc++ is of none: it calls malloc. So
/// is any function of glibc's that does.
std::optional<Allocator> allocator_with(void* function, std::string_view symbol) {
  for (const auto& [free_name, size_name] : kAllocatorNames) {
    void* const release = find_next(free_name);
    void* const usable_size = find_next(size_name);
    if (module_with(release) != module_with(function) || module_with(usable_size) != module_with(function))
      continue;
    if (symbol == "reallocarray" && module_with(find_next("gnu_get_libc_version")) == module_with(function))
      break;
    return Allocator{reinterpret_cast<decltype(Allocator::release)>(release),
                     reinterpret_cast<decltype(Allocator::usable_size)>(usable_size)};
  }
  return std::nullopt;
}

void* heap_replacement(const char* symbol) {
  const auto kind = std::ranges::find_if(kHeapFunctions, [name = std::string_view(symbol)](const auto& row) {
    return row.name.ends_with('*') ? name.starts_with(row.name.substr(0, row.name.size() - 1))
                                   : name == row.name;
  });
  if (kind == kHeapFunctions.end()) return nullptr;
  void* const original = dlsym(RTLD_DEFAULT, symbol);
  const std::optional<Allocator> allocator =
      original != nullptr ? allocator_with(original, symbol) : std::nullopt;
  dlerror();  // The program must not find the failed lookups there.
  if (!allocator) return nullptr;
  LastingVector<WrappedFunction>& wrapped = wrapped_functions();
  const auto entry = reinterpret_cast<HeapEntry>(original);
  const auto index =
      static_cast<std::size_t>(std::ranges::find_if(wrapped,
                                                    [&](const WrappedFunction& known) {
                                                      return known.original == entry && known.kind == kind;
                                                    }) -
                               wrapped.begin());
  if (index == kMostWrappedFunctions) return nullptr;
  if (index == wrapped.size()) wrapped.push({entry, kind, *allocator});
  return reinterpret_cast<void*>(kHeapWrappers[index]);
}

}  // namespace

void wrap_allocator_calls(const dl_phdr_info& module) { redirect_imports(module, heap_replacement); }

}  // namespace reweave::engine::memory
