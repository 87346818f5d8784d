#include "engine/sync/once.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

struct Once : Object {
  static constexpr ObjectKind kKind = ObjectKind::once;
  Gate free;
  bool was_left = false;
  bool is_contested = false;  ///< It outlives the run, but makes steps all the same.
};

/// These set themselves up alike whoever comes first, and may have done so for the engine already.
bool is_in_runtime(const void* flag) {
  constexpr std::array kNames{"/libc.so", "/libgcc_s.so", "/libstdc++.so", "/libc++", "/libreweave.so"};
  dl_find_object module{};
  _dl_find_object(const_cast<void*>(flag), &module);
  const std::string_view path = module.dlfo_link_map->l_name;
  return std::ranges::any_of(kNames, [&](const char* name) { return path.find(name) != path.npos; });
}

/// In a long campaign some runs of a body share their statics, and only the first initialises them. If that
/// made steps, no later run's schedule would replay in a fresh process.
bool outlives_run(const void* flag) {
  dl_find_object module{};
  return !bubble().whole_program && _dl_find_object(const_cast<void*>(flag), &module) == 0;
}

}  // namespace

bool is_once_silent(const void* flag) { return outlives_run(flag) && !object_at<Once>(flag).is_contested; }

void enter_once(Task& task, const void* flag, bool is_done, Code code) {
  auto& once = object_at<Once>(flag);
  // An exhaustive search has to try each task as the first, and gives each run fresh statics to do so.
  if (!is_done && makes_every_step() && bubble().unfinished > 1 && outlives_run(flag) && !is_in_runtime(flag))
    once.is_contested = true;
  if (!once.free.open || !is_once_silent(flag)) pass(task, once.free, {Op::enter_once, &once, code});
  set_gate(once.free, false);
  order_acquire(task, once.order);
}

void leave_once(Task& task, const void* flag, Code code) {
  auto& once = object_at<Once>(flag);
  if (!is_once_silent(flag)) perform(task, {Op::leave_once, &once, code});
  order_release(task, once.order);
  once.was_left = true;
  set_gate(once.free, true);
}

/// The first to come always makes its steps: the engine may have run the routine, in a replay alone.
bool skip_finished_once(Task& task, const void* flag) {
  if (settings().version < 2 || makes_every_step()) return false;
  auto& once = object_at<Once>(flag);
  if (!once.was_left || !once.free.open) return false;
  order_acquire(task, once.order);
  return true;
}

bool was_once_left(const void* flag) { return object_at<Once>(flag).was_left; }

void pass_once_by(Task& task, const void* flag) {
  if (!is_once_silent(flag)) record_failed_attempt(task);
  set_gate(object_at<Once>(flag).free, true);
}

}  // namespace reweave::engine
