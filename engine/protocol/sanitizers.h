// What the supervisor tells the sanitizers of a program, in case it has any.
#pragma once

#include <array>
#include <string_view>

namespace reweave {

inline constexpr std::array kSanitizerVariables{"ASAN_OPTIONS", "UBSAN_OPTIONS"};

/// Added to the end of each variable. The engine takes it off again.
inline constexpr std::string_view kSanitizerOptions =
    ":halt_on_error=1"                                                  // Or a report would be a pass.
    ":verify_asan_link_order=0"                                         // The engine is loaded first.
    ":use_sigaltstack=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0"  // It reports crashes itself.
    ":symbolize=0:print_legend=0"                                       // The supervisor names frames.
    ":detect_leaks=0";  // The leak checker would try to stop each task as if it were a thread.

}  // namespace reweave
