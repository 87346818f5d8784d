// What the supervisor tells the sanitizers of a program, in case it has any.
#pragma once

#include <array>
#include <string_view>

namespace reweave {

inline constexpr std::array kSanitizerVariables{"ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"};

/// Added to the end of each variable. The engine takes it off again.
inline constexpr std::string_view kSanitizerOptions =
    ":halt_on_error=1"                                                  // Or a report would be a pass.
    ":verify_asan_link_order=0"                                         // The engine is loaded first.
    ":use_sigaltstack=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0"  // It reports crashes itself.
    ":print_legend=0";

/// Added before those, since naming frames is slow and the supervisor does it. It is left out if the user has
/// suppressions, which match names, or asks for names.
inline constexpr std::string_view kNoSanitizerSymbols = ":symbolize=0";

}  // namespace reweave
