// The entry points that an allocator such as tcmalloc, mimalloc or jemalloc has beside malloc and free: its
// own operator new and delete, and functions such as mi_malloc.
//
// The engine cannot define these again, since the linker would then see no need to give the program the
// allocator's library. So the imports of each module are redirected.
#pragma once

#include <link.h>

namespace reweave::engine::memory {

void wrap_allocator_calls(const dl_phdr_info& module);

}  // namespace reweave::engine::memory
