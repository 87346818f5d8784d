// Defining a library's function again, and reaching the original.
#pragma once

#include "engine/platform/exports.h"

/// Put before the definition of an interposer.
#define REWEAVE_INTERPOSER extern "C" [[gnu::visibility("default")]]

/// Put after the declaration of a function, to give it another name for the linker.
#define REWEAVE_SYMBOL(name) asm(name)

/// Follows the definition of an interposer that is called `function`, and exports it in place of one version
/// of a symbol, such as "name@GLIBCXX_3.4". The loader binds to it, but the linker never does: a program that
/// links that library statically keeps its own copy. exports.map must list the version.
#define REWEAVE_ONLY_FOR_VERSION(function, symbol) asm(".symver " #function ", " symbol ", remove")

/// The next definition of a function, looked up on first use: `REAL(read)(fd, buffer, size)`.
#define REAL(name) REAL_AS(::name, #name)

/// The same for an interposer `function` that stands in front of `symbol`.
#define REAL_AS(function, symbol)                           \
  ([] {                                                     \
    static constinit void* slot = nullptr;                  \
    void* found = __atomic_load_n(&slot, __ATOMIC_RELAXED); \
    if (found == nullptr) [[unlikely]] {                    \
      found = ::reweave::engine::find_next(symbol);         \
      __atomic_store_n(&slot, found, __ATOMIC_RELAXED);     \
    }                                                       \
    return reinterpret_cast<decltype(&(function))>(found);  \
  }())
