#include "engine/memory/call_stack.h"

#include <algorithm>
#include <array>

#include "engine/base/run_map.h"
#include "engine/core/log.h"
#include "engine/memory/pool.h"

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

constinit LastingVector<Origin> origins;
constinit LastingVector<HeldLock> holds;
constinit RunMap<OriginId> tree;
constinit RunMap<HeldLockId> hold_ids;

std::uintptr_t number(Code code) { return reinterpret_cast<std::uintptr_t>(code); }

OriginId add(const Origin& origin) {
  if (origins.size() == kMaxOrigins) return OriginId::none;
  origins.push(origin);
  return OriginId{origins.size() - 1};
}

std::uint64_t key_of(const Origin& origin) {
  return number(origin.code) ^ fold(1, (std::uint64_t{raw(origin.holds)} << 32) | raw(origin.caller));
}

/// Recursion is folded, or a walk of a binary tree would make a node for each of the tree's.
OriginId call_from(OriginId caller, Code code) {
  const Origin call{code, caller, HeldLockId::none};
  const std::uint64_t key = ~key_of(call);
  if (const OriginId* known = tree.find(key)) return *known;
  if (origins.size() >= kMaxTreeSize) return caller;
  OriginId same = caller;
  while (same != OriginId::none && origin_at(same).code != code) same = origin_at(same).caller;
  return tree[key] = same != OriginId::none ? same : add(call);
}

HeldLockId hold_like(const HeldLock& hold) {
  const std::uint64_t rest = (std::uint64_t{raw(hold.earlier)} << 32) | raw(hold.taken);
  HeldLockId& id = hold_ids[fold(fold(hold.shared ? 1 : 0, hold.lock), rest)];
  if (id == HeldLockId::none) {
    id = HeldLockId{holds.size()};
    holds.push(hold);
  }
  return id;
}

HeldLockId without(HeldLockId list, std::uintptr_t lock) {
  if (list == HeldLockId::none) return list;
  HeldLock first = hold_at(list);
  if (first.lock == lock) return first.earlier;
  const HeldLockId before = std::exchange(first.earlier, without(first.earlier, lock));
  return before == first.earlier ? list : hold_like(first);
}

}  // namespace

const Origin& origin_at(OriginId id) { return origins[raw(id)]; }

const HeldLock& hold_at(HeldLockId id) { return holds[raw(id)]; }

StackId stack_of(OriginId origin) {
  std::array<std::uint64_t, kMaxFrames> frames{};
  std::size_t size = 0;
  for (; origin != OriginId::none && size < frames.size(); origin = origin_at(origin).caller) {
    frames[size++] = number(origin_at(origin).code) - 1;
  }
  return size == 0 ? StackId::none : add_stack({frames.data(), size});
}

void reset_origins(bool with_callers) {
  CallStack::leaves_suffice = !with_callers;
  origins.clear();
  origins.push({});
  holds.clear();
  holds.push({});
}

Code CallStack::call_in_progress(const Code* stack) const {
  if (size_ == 0) return nullptr;
  // A function's stack pointer is the same at each of its calls, unless it passes arguments on the stack or
  // uses alloca. So its return address lies just below.
  const Frame& frame = frames_[size_ - 1];
  const auto depth = reinterpret_cast<std::uintptr_t>(frame.stack) - reinterpret_cast<std::uintptr_t>(stack);
  if (depth > kDeepestLibraryCall) return nullptr;
  const Code code = frame.stack[-1];
  return number(code) - number(frame.inside) + kLongestFunction < 2 * kLongestFunction ? code : nullptr;
}

void CallStack::grow_and_enter(Code caller, Code inside, const Code* stack) {
  add_trait(trait::kInstrumented);  // Only now is it certain that some code was compiled with the hooks.
  const std::uint32_t capacity = std::max(capacity_ * 2, 32U);
  auto* larger = pool.take<Frame>(capacity);
  std::copy_n(frames_, size_, larger);
  pool.give_back(frames_, capacity_);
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
  if (leaves_suffice || size_ == 0 || frames_[size_ - 1].origin == OriginId::none) return make_origin(code);
  const OriginId* known = tree.find(key_of({code, frames_[size_ - 1].origin, holds_}));
  return known != nullptr ? *known : make_origin(code);
}

OriginId CallStack::make_origin(Code code) {
  if (!leaves_suffice) {
    const Origin origin{code, innermost_call(), holds_};
    if (const OriginId* known = tree.find(key_of(origin))) return *known;
    if (origins.size() < kMaxTreeSize) return tree[key_of(origin)] = add(origin);
  }
  OriginId& leaf = leaves[number(code)];
  if (leaf == OriginId::none) leaf = add({code, OriginId::none, HeldLockId::none});
  return leaf;
}

OriginId CallStack::origin(CallFrame call) {
  const Code outer = made(call) ? nullptr : call_in_progress(call.stack);
  return origin(outer != nullptr ? outer : call.code);
}

void CallStack::take_lock(std::uintptr_t lock, bool shared, CallFrame call) {
  if (leaves_suffice || holds.size() >= kMaxTreeSize) return;
  std::size_t count = 0;
  for (HeldLockId held = holds_; held != HeldLockId::none; held = hold_at(held).earlier) {
    if (hold_at(held).lock == lock || ++count == kMaxShownLocks) return;
  }
  holds_ = hold_like({lock, origin(call), holds_, shared});
}

void CallStack::drop_lock(std::uintptr_t lock) { holds_ = without(holds_, lock); }

void CallStack::dispose() { pool.give_back(frames_, capacity_); }

}  // namespace reweave::engine::memory
