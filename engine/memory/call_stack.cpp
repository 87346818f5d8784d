#include "engine/memory/call_stack.h"

#include <algorithm>
#include <array>

#include "engine/core/log.h"
#include "engine/memory/pool.h"
#include "engine/platform/machine_code.h"
#include "engine/protocol/hash.h"

namespace reweave::engine::memory {
namespace {

constexpr std::uint32_t kMaxOrigins = 1U << kOriginBits;
/// The rest is kept for origins without callers.
constexpr std::uint32_t kMaxTreeSize = kMaxOrigins / 2;
constexpr std::size_t kMaxFrames = 64;
constexpr std::size_t kMaxShownLocks = 16;

/// No part of a function is taken to lie further from its entry than this.
constexpr std::uintptr_t kLongestFunction = 1 << 24;
/// A frame further off than this may be on another stack, which a coroutine library has since unmapped.
constexpr std::uintptr_t kDeepestLibraryCall = 1 << 14;

}  // namespace

struct OriginTree {
  OriginTree() {
    nodes.push({});
    held_locks.push({});
  }

  Vector<Origin> nodes;         ///< By OriginId.
  Vector<HeldLock> held_locks;  ///< By HeldLockId.
  Map<HeldLockId> held_lock_ids;
};

namespace {

OriginTree& tree() { return *detector_state().origins; }

std::uintptr_t number(Code code) { return reinterpret_cast<std::uintptr_t>(code); }

OriginId add(const Origin& origin) {
  if (tree().nodes.size() == kMaxOrigins) return OriginId::none;
  tree().nodes.push(origin);
  return OriginId{tree().nodes.size() - 1};
}

std::uint64_t key_of(const Origin& origin) {
  return number(origin.code) ^ fold(1, (std::uint64_t{raw(origin.held_locks)} << 32) | raw(origin.caller));
}

/// Recursion is folded, or a walk of a binary tree would make a node for each of the tree's.
OriginId call_from(OriginId caller, Code code) {
  const Origin call{code, caller, HeldLockId::none};
  const std::uint64_t key = ~key_of(call);
  if (const OriginId* known = detector_state().origins_by_path.find(key)) return *known;
  if (tree().nodes.size() >= kMaxTreeSize) return caller;
  OriginId same = caller;
  while (same != OriginId::none && origin_at(same).code != code) same = origin_at(same).caller;
  return detector_state().origins_by_path[key] = same != OriginId::none ? same : add(call);
}

HeldLockId intern_held_lock(const HeldLock& entry) {
  const std::uint64_t rest = (std::uint64_t{raw(entry.earlier)} << 32) | raw(entry.taken);
  HeldLockId& id = tree().held_lock_ids[hash_words(entry.shared, entry.lock, rest)];
  if (id == HeldLockId::none) {
    id = HeldLockId{tree().held_locks.size()};
    tree().held_locks.push(entry);
  }
  return id;
}

HeldLockId without(HeldLockId list, std::uintptr_t lock) {
  if (list == HeldLockId::none) return list;
  HeldLock first = held_lock_at(list);
  if (first.lock == lock) return first.earlier;
  const HeldLockId before = std::exchange(first.earlier, without(first.earlier, lock));
  return before == first.earlier ? list : intern_held_lock(first);
}

}  // namespace

const Origin& origin_at(OriginId id) { return tree().nodes[raw(id)]; }

const HeldLock& held_lock_at(HeldLockId id) { return tree().held_locks[raw(id)]; }

StackId stack_of(OriginId origin) {
  std::array<std::uint64_t, kMaxFrames> frames{};
  std::size_t size = 0;
  for (; origin != OriginId::none && size < frames.size(); origin = origin_at(origin).caller) {
    frames[size++] = number(origin_at(origin).code) - 1;
  }
  return size == 0 ? StackId::none : add_stack({frames.data(), size});
}

Code CallStack::call_in_progress(const Code* stack) const {
  if (size_ == 0) return nullptr;
  // A function's stack pointer is the same at each of its calls, unless it passes arguments on the stack or
  // uses alloca.
  const Frame& frame = frames_[size_ - 1];
  const auto depth = reinterpret_cast<std::uintptr_t>(frame.stack) - reinterpret_cast<std::uintptr_t>(stack);
  if (depth > kDeepestLibraryCall) return nullptr;
  const Code code = return_address_of_call(frame.stack);
  return number(code) - number(frame.inside) + kLongestFunction < 2 * kLongestFunction ? code : nullptr;
}

void CallStack::grow_and_enter(Code caller, Code inside, const Code* stack) {
  add_trait(trait::kInstrumented);  // Only now is it certain that some code was compiled with the hooks.
  const std::uint32_t capacity = std::max(capacity_ * 2, 32U);
  auto* larger = pool().take<Frame>(capacity);
  std::copy_n(frames_, size_, larger);
  pool().give_back(frames_, capacity_);
  frames_ = larger;
  capacity_ = capacity;
  frames_[size_++] = {caller, inside, stack, OriginId::none};
}

OriginId CallStack::innermost_call() {
  std::uint32_t known = size_;
  while (known != 0 && frames_[known - 1].origin == OriginId::none) --known;
  OriginId call = known != 0 ? frames_[known - 1].origin : OriginId::none;
  for (Frame& frame : std::span(frames_, size_).subspan(known))
    frame.origin = call = call_from(call, frame.caller);
  return call;
}

OriginId CallStack::find_origin(Code code) {
  if (!detector_state().keeps_callers || size_ == 0 || frames_[size_ - 1].origin == OriginId::none)
    return make_origin(code);
  const OriginId* known =
      detector_state().origins_by_path.find(key_of({code, frames_[size_ - 1].origin, held_locks_}));
  return known != nullptr ? *known : make_origin(code);
}

OriginId CallStack::make_origin(Code code) {
  if (detector_state().keeps_callers) {
    const Origin origin{code, innermost_call(), held_locks_};
    if (const OriginId* known = detector_state().origins_by_path.find(key_of(origin))) return *known;
    if (tree().nodes.size() < kMaxTreeSize)
      return detector_state().origins_by_path[key_of(origin)] = add(origin);
  }
  OriginId& leaf = detector_state().origins_by_code[number(code)];
  if (leaf == OriginId::none) leaf = add({code, OriginId::none, HeldLockId::none});
  return leaf;
}

OriginId CallStack::origin(CallFrame call) {
  const Code outer = made(call) ? nullptr : call_in_progress(call.stack);
  return origin(outer != nullptr ? outer : call.code);
}

void CallStack::take_lock(std::uintptr_t lock, bool shared, CallFrame call) {
  if (!detector_state().keeps_callers || tree().held_locks.size() >= kMaxTreeSize) return;
  std::size_t count = 0;
  for (HeldLockId held = held_locks_; held != HeldLockId::none; held = held_lock_at(held).earlier) {
    if (held_lock_at(held).lock == lock || ++count == kMaxShownLocks) return;
  }
  held_locks_ = intern_held_lock({lock, origin(call), held_locks_, shared});
}

void CallStack::drop_lock(std::uintptr_t lock) { held_locks_ = without(held_locks_, lock); }

void CallStack::dispose() { pool().give_back(frames_, capacity_); }

}  // namespace reweave::engine::memory
