#include "engine/platform/thread_lookups.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "engine/platform/code_owner.h"
#include "engine/platform/exports.h"
#include "engine/platform/imports.h"

/// dlsym, but for RTLD_NEXT and "pthread_create". It jumps on, since glibc goes by the return address.
[[gnu::visibility("hidden")]] void* look_up_symbol(void* handle,
                                                   const char* name) asm("reweave_look_up_symbol");

asm(R"(
  .text
  .globl reweave_look_up_symbol
  .hidden reweave_look_up_symbol
  .type reweave_look_up_symbol, @function
reweave_look_up_symbol:
  cmp $-1, %rdi
  jne 1f
  mov %rsi, %r8
  lea 2f(%rip), %rdi
  mov $15, %ecx
  repe cmpsb
  mov %r8, %rsi
  mov $-1, %rdi
  jne 1f
  mov pthread_create@GOTPCREL(%rip), %rax
  ret
1:
  jmp *dlsym@GOTPCREL(%rip)
2:
  .asciz "pthread_create"
  .size reweave_look_up_symbol, . - reweave_look_up_symbol
)");

namespace reweave::engine {

void redirect_thread_lookups() {
  if (owner_of_code(reinterpret_cast<std::uintptr_t>(find_next("pthread_create"))) != CodeOwner::runtime)
    return;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
        // The executable comes before the engine, and the C++ runtime is large and looks nothing up.
        const std::string_view path = module->dlpi_name;
        if (path.empty() || path.find("/libstdc++.so") != std::string_view::npos ||
            owner_of_code(reinterpret_cast<std::uintptr_t>(module->dlpi_phdr)) != CodeOwner::program)
          return 0;
        redirect_imports(*module, [](const char* symbol) {
          return std::strcmp(symbol, "dlsym") == 0 ? reinterpret_cast<void*>(look_up_symbol) : nullptr;
        });
        return 0;
      },
      nullptr);
}

}  // namespace reweave::engine
