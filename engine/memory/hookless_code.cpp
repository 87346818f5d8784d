#include "engine/memory/hookless_code.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "engine/base/containers.h"
#include "engine/core/log.h"
#include "engine/memory/state.h"
#include "engine/platform/code_scan.h"
#include "engine/platform/exports.h"
#include "engine/platform/imports.h"
#include "engine/platform/instruction.h"
#include "engine/platform/libstdcxx.h"
#include "engine/platform/machine_code.h"
#include "engine/sites/sites.h"

namespace reweave::engine::memory {

struct PossibleAtomics {
  struct OfModule {
    std::uint64_t code_hash;
    LastingVector<std::uint32_t> offsets;
  };

  LastingVector<OfModule> modules;
  LastingVector<std::uintptr_t> hooks;  ///< Those that only a compiler calls.
};

namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The detector knows how these synchronise: through calls that it sees, or with locked instructions. A plain
/// store in one of them is to the program's own data, such as the nodes of a std::map, and orders nothing.
/// The exceptions are those of makes_plain_atomics.
bool is_runtime(std::string_view path) {
  constexpr auto kRuntimes = std::to_array<std::string_view>(
      {"ld-linux", "linux-vdso.", "libc.", "libm.", "libgcc_s.", "libstdc++.", "libc++.", "libc++abi.",
       "libatomic.", "libunwind.", "libreweave.", "libreweave-"});
  return std::ranges::any_of(kRuntimes,
                             [name = file_name(path)](auto runtime) { return name.starts_with(runtime); });
}

PossibleAtomics& possible() { return *detector_cache().possible_atomics; }

/// Binds an imported hook now, so that callee_before can tell a call of it.
void* bind_hook(const char* symbol) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"__tsan_func_", "__tsan_read", "__tsan_write", "__tsan_unaligned_",
                                       "__tsan_volatile_", "__tsan_vptr_", "__tsan_atomic"});
  if (std::ranges::none_of(
          kPrefixes, [name = std::string_view(symbol)](auto prefix) { return name.starts_with(prefix); }))
    return nullptr;
  void* const hook = dlsym(RTLD_DEFAULT, symbol);
  const auto address = reinterpret_cast<std::uintptr_t>(hook);
  if (hook != nullptr && std::ranges::find(possible().hooks, address) == possible().hooks.end())
    possible().hooks.push(address);
  return hook;
}

dl_phdr_info module_with(const ModuleCode& code) {
  std::pair<std::uintptr_t, dl_phdr_info> search{code.begin(), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        auto& [begin, found] = *static_cast<decltype(search)*>(data);
        found = *module;
        return static_cast<int>(std::ranges::any_of(std::span(module->dlpi_phdr, module->dlpi_phnum),
                                                    [&, wanted = begin](const Elf64_Phdr& segment) {
                                                      return module->dlpi_addr + segment.p_vaddr == wanted;
                                                    }));
      },
      &search);
  return search.second;
}

bool could_be_atomic(const Instruction& instruction) {
  // The thread control block holds only the stack's guard value and the like.
  const MemoryOperand& operand = instruction.operand;
  const bool is_in_control_block =
      operand.is_thread_local && operand.base == MemoryOperand::kNoRegister && operand.displacement >= 0;
  return instruction.is_movable && instruction.locking == Locking::none &&
         instruction.size <= sizeof(std::uint64_t) && !is_in_control_block;
}

/// Adds nothing for a function that calls a hook.
void add_possible_atomics(const ModuleCode& code, CodeScan& scan, const Function& function,
                          bool may_have_hooks, LastingVector<std::uint32_t>& offsets) {
  const std::uint32_t before = offsets.size();
  for (std::uintptr_t at = function.begin; at < function.end;) {
    const std::optional<Instruction> instruction =
        scan.is_instruction(at) ? decode_instruction(code.bytes_from(at)) : std::nullopt;
    if (instruction && could_be_atomic(*instruction))
      offsets.push(static_cast<std::uint32_t>(at - code.begin()));
    at += instruction ? instruction->length : 1;
    if (may_have_hooks && instruction && instruction->writes_elsewhere &&
        std::ranges::find(possible().hooks, callee_before(at)) != possible().hooks.end()) {
      while (offsets.size() > before) offsets.pop();
      return;
    }
  }
}

/// For the function at `entry` and all that it calls. `known` has the functions that are done.
void add_with_callees(const ModuleCode& code, CodeScan& scan, std::uintptr_t entry,
                      LastingVector<std::size_t>& known, LastingVector<std::uint32_t>& offsets) {
  const std::optional<std::size_t> index = code.holds(entry) ? code.function_around(entry) : std::nullopt;
  if (!index || std::ranges::find(known, *index) != known.end()) return;
  known.push(*index);
  const Function function = code.function(*index);
  for (std::uintptr_t at = function.begin; at < function.end; ++at) {
    if (!scan.is_instruction(at)) continue;
    const std::optional<Instruction> instruction = decode_instruction(code.bytes_from(at));
    if (instruction && could_be_atomic(*instruction))
      offsets.push(static_cast<std::uint32_t>(at - code.begin()));
    add_with_callees(code, scan, outline_instruction(code.bytes_from(at), at).target, known, offsets);
  }
}

LastingVector<std::uint32_t> possible_atomics_of_runtime(const ModuleCode& code) {
  LastingVector<std::uint32_t> offsets;
  LastingVector<std::size_t> known;
  CodeScan scan(code);
  code.for_each_export([&](std::string_view name, std::uintptr_t entry) {
    if (makes_plain_atomics(name)) add_with_callees(code, scan, entry, known, offsets);
  });
  return offsets;
}

}  // namespace

void forget_modules() {
  detector_cache().code_without_hooks.clear();
  detector_cache().libraries_to_watch.clear();
}

void note_if_without_hooks(const dl_phdr_info& module) {
  if (is_runtime(module.dlpi_name)) return;
  if (imports_any(module, {"__tsan_init"})) {
    // This replaces nothing. It notes the runtime, if that has to be watched for this module.
    redirect_imports(module, [](const char* symbol) -> void* {
      if (void* function = makes_plain_atomics(symbol) ? find_next(symbol) : nullptr)
        detector_cache().libraries_to_watch.push(reinterpret_cast<std::uintptr_t>(function));
      return nullptr;
    });
    return;
  }
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::uintptr_t begin = module.dlpi_addr + segment.p_vaddr;
    detector_cache().code_without_hooks.push({begin, begin + segment.p_memsz});
    const std::optional<ModuleCode> code = ModuleCode::of(module, segment);
    if (!code || !serves_engine(*code)) detector_cache().libraries_to_watch.push(begin);
  }
}

bool is_without_hooks(Code code) {
  return std::ranges::any_of(detector_cache().code_without_hooks,
                             [code](const AddressRange& range) { return range.has(code); });
}

std::uintptr_t find_unwatched_module() {
  const LastingVector<std::uintptr_t>& libraries = detector_cache().libraries_to_watch;
  const std::uintptr_t* found = std::ranges::find_if_not(libraries, has_sites);
  return found != libraries.end() ? *found : 0;
}

std::string_view module_name_at(std::uintptr_t address) {
  dl_find_object module{};
  const bool has_path = _dl_find_object(reinterpret_cast<void*>(address), &module) == 0 &&
                        *module.dlfo_link_map->l_name != '\0';
  return file_name(has_path ? module.dlfo_link_map->l_name : program_invocation_name);
}

std::span<const std::uint32_t> possible_atomics(const ModuleCode& code, std::uint64_t code_hash) {
  auto* known = std::ranges::find(possible().modules, code_hash, &PossibleAtomics::OfModule::code_hash);
  if (known == possible().modules.end() && is_runtime(code.name())) {
    possible().modules.push({code_hash, possible_atomics_of_runtime(code)});
    known = &possible().modules.back();
  } else if (known == possible().modules.end()) {
    const dl_phdr_info module = module_with(code);
    const bool may_have_hooks = imports_any(module, {"__tsan_init"});
    // In the middle of a run the loader may still be at work on it, so its imports must be left alone.
    if (may_have_hooks && this_run().detector.if_made() != nullptr) return {};
    if (may_have_hooks) redirect_imports(module, bind_hook);
    LastingVector<std::uint32_t> offsets;
    CodeScan scan(code);
    for (std::size_t index = 0; index < code.function_count(); ++index, ++lane().heartbeat)
      add_possible_atomics(code, scan, code.function(index), may_have_hooks, offsets);
    possible().modules.push({code_hash, offsets});
    known = &possible().modules.back();
  }
  return {known->offsets.begin(), known->offsets.end()};
}

}  // namespace reweave::engine::memory
