// The frames of C++20 coroutines, as GCC and Clang lay them out.
//
// A frame begins with the addresses of two functions, which resume and destroy it. Somewhere after those is a
// small number that says where it is suspended. The first function reads that number before anything else,
// and the code of each co_await stores its own.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/base/address_range.h"
#include "engine/platform/module_code.h"

namespace reweave::engine {

/// Whether two words of memory could begin a frame. So could other pairs of pointers to functions.
bool may_begin_coroutine(const ModuleCode& code, std::uintptr_t first, std::uintptr_t second);

/// An instruction of the co_await at which the coroutine is suspended. `frame` is all that may be read.
std::optional<std::uintptr_t> suspension_point(const ModuleCode& code, AddressRange frame);

}  // namespace reweave::engine
