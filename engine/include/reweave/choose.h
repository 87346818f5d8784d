// Choices that a test adds to the search, such as whether a call fails. This header is C as well as C++.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): this is C.

#ifdef __cplusplus
extern "C" {
#endif

/// Returns a number below `alternatives`. Make 0 the ordinary outcome: most calls in a run return it, and a
/// failure is shrunk towards it. It is always the result outside reweave, or if `alternatives` is 0.
__attribute__((visibility("default"))) uint32_t reweave_choose(uint32_t alternatives);

#ifdef __cplusplus
}

namespace reweave {

/// As reweave_choose. It is always inlined, so that a report shows the caller's line.
[[nodiscard, gnu::always_inline]] inline uint32_t choose(uint32_t alternatives) {
  return reweave_choose(alternatives);
}

}  // namespace reweave
#endif
