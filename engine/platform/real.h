// Defining a function of glibc's again, and reaching the original.
#pragma once

#include <dlfcn.h>

/// Put before the definition of an interposer.
#define REWEAVE_INTERPOSER extern "C" [[gnu::visibility("default")]]

/// Put after the declaration of a function, to give it another name for the linker.
#define REWEAVE_SYMBOL(name) asm(name)

/// The next definition of a function, looked up on first use: `REAL(read)(fd, buffer, size)`.
#define REAL(name) REAL_FOUND_BY(name, dlsym(RTLD_NEXT, #name))

/// For a function that glibc also has in an older form.
#define REAL_VERSION(name, version) REAL_FOUND_BY(name, dlvsym(RTLD_NEXT, #name, version))

#define REAL_FOUND_BY(name, lookup)                         \
  ([] {                                                     \
    static constinit void* slot = nullptr;                  \
    void* found = __atomic_load_n(&slot, __ATOMIC_RELAXED); \
    if (found == nullptr) {                                 \
      found = (lookup);                                     \
      __atomic_store_n(&slot, found, __ATOMIC_RELAXED);     \
    }                                                       \
    return reinterpret_cast<decltype(&::name)>(found);      \
  }())
