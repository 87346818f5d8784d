#include "engine/platform/registers.h"

#include <unwind.h>

namespace reweave::engine {
namespace {

/// `is_wanted` is given the code address of each frame, from the innermost outwards.
template <class Predicate>
CallerRegisters unwind_until(Predicate is_wanted) {
  struct Unwinding {
    Predicate is_wanted;
    CallerRegisters found;
  } unwinding{is_wanted, {}};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& state = *static_cast<Unwinding*>(data);
        if (!state.is_wanted(_Unwind_GetIP(frame))) return _URC_NO_REASON;
        state.found = {.code = _Unwind_GetIP(frame), .stack = _Unwind_GetCFA(frame)};
        for (std::size_t index = 0; index < kCalleeSavedRegisters.size(); ++index) {
          state.found.preserved[index] = _Unwind_GetGR(frame, kCalleeSavedRegisters[index]);
        }
        return _URC_END_OF_STACK;
      },
      &unwinding);
  return unwinding.found;
}

}  // namespace

CallerRegisters registers_at(std::uint64_t return_address) {
  return unwind_until([return_address](std::uint64_t code) { return code == return_address; });
}

CallerRegisters registers_of_caller(AddressRange library) {
  return unwind_until([library, entered = false](std::uint64_t code) mutable {
    entered = entered || library.has(code);
    return entered && !library.has(code);
  });
}

}  // namespace reweave::engine
