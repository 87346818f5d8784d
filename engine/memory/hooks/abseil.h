// Abseil annotates its locks only if it is built with the hooks, and distributions build it without. So the
// calls of its shared libraries are annotated from outside.
#pragma once

#include <link.h>

namespace reweave::engine::memory {

void annotate_abseil(const dl_phdr_info& module);

}  // namespace reweave::engine::memory
