// Some libraries, such as jemalloc, find pthread_create with dlsym(RTLD_NEXT). That search starts after the
// library, and so would pass the engine by.
#pragma once

namespace reweave::engine {

/// Makes such lookups by the libraries that are loaded now give the engine's. It does nothing if another
/// library stands between the engine and glibc, as a sanitizer's does: that one needs the true answer.
void redirect_thread_lookups();

}  // namespace reweave::engine
