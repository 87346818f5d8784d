// The instrumented functions that a task is in, and the origins of its accesses.
//
// An earlier access's stack is long gone when a race with it is found, so each access names an origin: a node
// in a tree of calls. Building the tree costs time, so most runs keep only its leaves, the code addresses.
#pragma once

#include <cstdint>
#include <span>

#include "engine/core/task.h"
#include "engine/memory/state.h"

namespace reweave::engine::memory {

enum class OriginId : std::uint32_t { none = 0 };
inline constexpr unsigned kOriginBits = 22;

/// A list of held locks, which shares its tail with the lists before it.
enum class HeldLockId : std::uint32_t { none = 0 };

struct Origin {
  Code code;
  OriginId caller;
  HeldLockId held_locks;
};

struct HeldLock {
  std::uintptr_t lock;
  OriginId taken;
  HeldLockId earlier;
  bool shared;
};

const Origin& origin_at(OriginId id);
const HeldLock& held_lock_at(HeldLockId id);

/// Lists an origin's stack in the trace.
StackId stack_of(OriginId origin);

/// A call of one of the engine's functions: its return address, and the stack pointer of the caller.
struct CallFrame {
  Code code;
  const Code* stack;
};

/// Take these in the exported function itself.
#define REWEAVE_CALLER_STACK static_cast<const ::reweave::engine::Code*>(__builtin_dwarf_cfa())
#define REWEAVE_CALL (::reweave::engine::memory::CallFrame{REWEAVE_CALLER, REWEAVE_CALLER_STACK})

class CallStack {
 public:
  /// `inside` is an address near the start of the function, and `stack` its stack pointer.
  [[gnu::always_inline]] void enter(Code caller, Code inside, const Code* stack) {
    // Drops the frames that longjmp has left without a call of `leave`.
    while (size_ != 0 && frames_[size_ - 1].stack <= stack) --size_;
    if (size_ == capacity_) [[unlikely]]
      return grow_and_enter(caller, inside, stack);
    frames_[size_++] = {caller, inside, stack, OriginId::none};
  }

  void leave() { size_ -= size_ != 0 ? 1 : 0; }

  /// Whether a call came straight from instrumented code.
  [[nodiscard]] bool made(CallFrame call) const {
    if (size_ == 0) return false;
    const Frame& frame = frames_[size_ - 1];
    const auto distance =
        reinterpret_cast<std::uintptr_t>(call.code) - reinterpret_cast<std::uintptr_t>(frame.inside);
    return frame.stack == call.stack || distance < kNearEntry;
  }

  /// For a hook that uninstrumented code called: where instrumented code called that. Null if unknown.
  [[nodiscard]] Code call_in_progress(const Code* stack) const;

  [[gnu::always_inline]] OriginId origin(Code code) {
    const DetectorState& state = detector_state();
    const OriginId* known =
        state.keeps_callers ? nullptr : state.origins_by_code.find(reinterpret_cast<std::uintptr_t>(code));
    return known != nullptr ? *known : find_origin(code);
  }

  /// The origin of a call that a library may have passed on: the place in instrumented code, if it is known.
  OriginId origin(CallFrame call);

  /// Taking a lock that is held already, or dropping one that is not, does nothing.
  void take_lock(std::uintptr_t lock, bool shared, CallFrame call);
  void drop_lock(std::uintptr_t lock);

  void dispose();

 private:
  /// After alloca the stack pointer tells nothing, and a call from this near the entry counts as the
  /// function's.
  static constexpr std::uintptr_t kNearEntry = 4096;

  struct Frame {
    Code caller;
    Code inside;
    const Code* stack;
    OriginId origin;  ///< Of the call that made this frame. Found on first use.
  };

  void grow_and_enter(Code caller, Code inside, const Code* stack);
  OriginId find_origin(Code code);
  [[gnu::noinline]] OriginId make_origin(Code code);
  OriginId innermost_call();

  Frame* frames_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
  HeldLockId held_locks_{};
};

}  // namespace reweave::engine::memory
