// Errors, on the engine's side of the C interface. Within the library they are exceptions. Each exported
// function that can fail catches them, and returns what `to_c` makes of them.
#pragma once

#include <exception>
#include <string_view>

#include "reweave/detail/error.h"

namespace reweave::engine {

/// Throws UsageError.
[[noreturn]] void misuse(std::string_view message);

/// The program frees the result with reweave_error_free.
const reweave_error* to_c(const std::exception& exception) noexcept;

}  // namespace reweave::engine
