// Code that was compiled without the hooks: whole libraries, and single functions of an instrumented module.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/core/task.h"
#include "engine/platform/module_code.h"

namespace reweave::engine::memory {

void forget_modules();
void note_if_without_hooks(const dl_phdr_info& module);

/// Whether `code` is in a module without hooks, other than the runtime libraries of C and C++.
bool is_without_hooks(Code code);

/// An address in such a module whose instructions cannot be watched, or 0 if there is none.
std::uintptr_t find_unwatched_module();

/// The name of the file that `address` was loaded from.
std::string_view module_name_at(std::uintptr_t address);

/// The offsets in `code` of the plain loads and stores, in functions without hooks, that an atomic operation
/// could have been compiled to. The code must not be patched.
std::span<const std::uint32_t> possible_atomics(const ModuleCode& code, std::uint64_t code_hash);

}  // namespace reweave::engine::memory
