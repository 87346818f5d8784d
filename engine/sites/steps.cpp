// What a task does at a site.
//
// A step costs some fifty times what a locked instruction does, and most of those only count references. So
// a locked instruction is no step:
//
//   - while its task is the only one, and all others have been joined;
//   - once its site has made Settings::locked_limit steps since then, or kLimitOfOthers times as many if it
//     does not just add. The site is then **muted**: it runs as if it had not been patched;
//   - if earlier runs have found that the site is busy, and that no other task touches what it does.
//
// The last two could hide a bug, so the supervisor lifts them in a share of the runs: see
// replay/search/site_policy.h. All of it is counted rather than timed, so it replays.
#include <algorithm>
#include <cerrno>

#include "engine/core/atomic_result.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/peek.h"
#include "engine/protocol/hash.h"
#include "engine/sites/site.h"
#include "engine/spin/loop_watch.h"
#include "engine/spin/polling.h"

namespace reweave::engine {
namespace {

/// Exchanges, comparisons and fences are what lock-free code is made of.
constexpr std::uint64_t kLimitOfOthers = 32;
/// A waiting loop repeats an instruction that changes nothing. Its rests cost no step, so it may go on
/// longer.
constexpr std::uint64_t kLimitOfRepeats = 1024;
/// Muting a trap takes two system calls, and undoing it two more. That is the time of this many traps.
constexpr std::uint32_t kTurnsBeforeMuting = 16;
/// Private reference counts are worth leaving out if a run has this many steps on them in all, and other
/// private instructions if one site has.
constexpr std::uint64_t kManyAdditions = 16;
constexpr std::uint64_t kManyOthers = 256;

struct LockedWord : Object {
  static constexpr ObjectKind kKind = ObjectKind::memory;
};

/// What a site has done in this run.
struct SiteUse {
  Site* site = nullptr;
  std::uint64_t all_steps = 0;
  bool is_shared = false;
  bool counts_references = false;  ///< It adds to a word that also goes down.
  bool is_muted = false;
  bool is_muted_as_polled = false;

  // Since the task was last alone.
  std::uint64_t steps = 0;
  std::uint64_t repeats = 0;
  std::uint32_t turns_alone = 0;

  // Its last execution as a step.
  std::uintptr_t address = 0;
  std::uint64_t value = 0;
  bool changed_nothing = false;
};

/// What the call before an instruction leaves for the call after it. No other task runs between the two.
struct Execution {
  const Site* site = nullptr;
  SiteAccess access;
  SiteUse* use = nullptr;  ///< Null unless it is a switch point.
  Object* object = nullptr;
  std::uint64_t accumulator = 0;
  bool is_repeat = false;
  bool is_recorded = false;
};

/// What the steps of this run have shown of one address.
struct WordUse {
  TaskId only_task = TaskId::none;
  bool has_decreased = false;
};

struct Touch {
  SiteUse* use;
  std::uintptr_t address;
};

}  // namespace

struct SiteUses {
  Map<SiteUse*> by_address;
  Vector<SiteUse*> all;
  Map<LoopWatch*> loops;  ///< By task.
  Map<WordUse> words;     ///< By address.
  Vector<Touch> touches;
  std::uint64_t steps = 0;
  Execution execution;
};

namespace {

SiteUses& site_uses() { return *this_process().site_uses; }

SiteUse& use_of(Site& site) {
  SiteUse*& use = site_uses().by_address[site.detour.address()];
  // Another library may have been loaded in the place of the last.
  if (use == nullptr || use->site != &site) {
    use = &make_for_run<SiteUse>(SiteUse{.site = &site});
    site_uses().all.push(use);
  }
  return *use;
}

LoopWatch& loops_of(const Task& task) {
  LoopWatch*& watch = site_uses().loops[raw(task.id)];
  if (watch == nullptr) watch = &make_for_run<LoopWatch>();
  return *watch;
}

Op op_of(const Site& site) {
  const Instruction& instruction = site.detour.instruction();
  switch (instruction.locking) {
    case Locking::add:
      return Op::locked_add;
    case Locking::compare:
      return Op::locked_compare;
    case Locking::update:
      return Op::locked_update;
    case Locking::fence:
      return Op::locked_fence;
    case Locking::none:
      break;
  }
  if (site.is_polled) return Op::polled_load;
  return instruction.writes ? Op::store : Op::load;
}

/// Whether a detached task has ended yet depends on the schedule, and exhaustive search has to see the
/// conflict with it either way.
bool is_alone() {
  return bubble().tasks.size() == 1 ||
         (bubble().unfinished == 1 && this_process().unclaimed.empty() && !makes_every_step());
}

void set_muted(SiteUse& use, bool is_muted) {
  const Site& site = *use.site;
  if (!site.is_armed || (is_muted && site.is_watched)) return;
  if (std::exchange(use.is_muted, is_muted) == is_muted) return;
  CodeWriter writer = site.writer();
  site.detour.set_muted(writer, is_muted);
}

/// Counts a locked instruction, and says whether it is to be a step.
bool is_within_limit(SiteUse& use, Op op, bool is_repeat) {
  if (is_alone()) {
    if (++use.turns_alone >= kTurnsBeforeMuting) set_muted(use, true);
    return false;
  }
  const std::uint64_t limit = settings().locked_limit;
  const bool has_room = is_repeat ? ++use.repeats <= limit * kLimitOfRepeats
                                  : ++use.steps <= (op == Op::locked_add ? limit : limit * kLimitOfOthers);
  // These steps alone must not take a run past its limit, which would be a hang.
  if (has_room && site_uses().steps < settings().max_steps / 4) return true;
  add_trait(trait::kMutedSites);
  set_muted(use, true);
  return false;
}

void note_touch(const Task& task, SiteUse& use, std::uintptr_t address) {
  if (address == 0) return;
  if (use.address != address) site_uses().touches.push({&use, address});
  WordUse* word = site_uses().words.find(address);
  if (word == nullptr) {
    // The tasks of other processes are not seen here.
    const bool is_shared = is_shared_memory(reinterpret_cast<const void*>(address));
    site_uses().words[address] = {is_shared ? TaskId::none : task.id};
  } else if (word->only_task != task.id) {
    word->only_task = TaskId::none;
  }
}

Object* object_for(Task& task, const SiteAccess& access) {
  if (access.address == 0) return nullptr;
  Object* watched = site_watcher() != nullptr ? site_watcher()->object_of(task, access) : nullptr;
  return watched != nullptr ? watched : &object_at<LockedWord>(reinterpret_cast<const void*>(access.address));
}

std::uint64_t hash_of(const GeneralRegisters& registers) {
  std::uint64_t hash = 0;
  for (const std::uint64_t value : registers) hash = fold(hash, value);
  return hash;
}

void unmute_polled_sites() {
  for (SiteUse* use : site_uses().all) {
    if (std::exchange(use->is_muted_as_polled, false)) set_muted(*use, false);
  }
}

void step_before(Task& task, Site& site, const GeneralRegisters& registers, Execution& execution) {
  const SiteAccess& access = execution.access;
  SiteUse& use = use_of(site);
  use.is_muted = false;  // request_polled_site may have undone that.
  const std::uint64_t value = peek_value(access.address, access.size);
  const bool is_repeat = use.changed_nothing && use.address == access.address && use.value == value;
  // A fence changes nothing even in a loop that is hard at work.
  if (!site.is_polled && !is_within_limit(use, access.op, is_repeat && access.op != Op::locked_fence)) return;
  note_touch(task, use, access.address);
  ++use.all_steps;
  site_uses().steps += is_repeat ? 0 : 1;

  const Operation operation{access.op, object_for(task, access), access.code};
  const std::uint64_t last_step = task.last_step;
  if (makes_every_step()) task.operands = hash_of(registers);
  // Exhaustive search can show that a locked instruction is idle, and a fence says nothing of a wait.
  const bool polls = is_repeat && (site.is_polled || (!makes_every_step() && access.op != Op::locked_fence));
  if (polls || access.op == Op::polled_load) {
    const Poll poll{access.address, value, hash_of(registers), stack_pointer_of(registers)};
    use.is_muted_as_polled = !before_polled(task, operation, poll, unmute_polled_sites);
    if (use.is_muted_as_polled) set_muted(use, true);
  } else if (is_repeat) {
    loops_of(task).before_idle(task, operation, hash_words(site.detour.address(), access.address, value));
  } else {
    loops_of(task).before_change(task, operation);
  }
  execution.use = &use;
  execution.object = operation.object;
  execution.is_repeat = is_repeat;
  execution.is_recorded = task.last_step != last_step;
}

void step_after(Task& task, const Execution& execution) {
  const SiteAccess& access = execution.access;
  const bool has_changed = access.after != access.before;
  execution.use->address = access.address;
  execution.use->value = access.after;
  execution.use->changed_nothing = !has_changed;
  if (execution.is_recorded) record_atomic_result(task, access.op, access.writes, access.after, access.size);
  if (access.op == Op::locked_compare && !access.writes && execution.is_recorded) record_failed_attempt(task);
  if (access.op == Op::locked_add && access.after < access.before)
    site_uses().words[access.address].has_decreased = true;
  // A polled instruction may be any in a loop, such as the store of its count.
  if (has_changed && access.op != Op::polled_load) note_progress();
  if (access.op == Op::polled_load || access.op == Op::locked_fence) return;
  if (!has_changed && execution.is_repeat && !makes_every_step()) return;
  // The code after an exchange or a swap tends to use what it guards, so its order matters to the other
  // users. An exchange may also initialise its word, so what was there before must not decide the step's
  // object.
  const bool may_guard =
      has_changed ? access.op != Op::locked_add : access.op == Op::locked_update && !makes_every_step();
  perform(task, {Op::after_locked, may_guard ? execution.object : nullptr, access.code});
}

void before_site(Task& task, Site& site, const GeneralRegisters& registers) {
  const Instruction& instruction = site.detour.instruction();
  Execution execution{.site = &site, .access = {op_of(site)}, .accumulator = accumulator_of(registers)};
  SiteAccess& access = execution.access;
  access.code = reinterpret_cast<Code>(site.detour.end());
  access.name = site.name;
  access.instruction = site.detour.address();
  if (access.op != Op::locked_fence && instruction.size != 0) {
    access.address = operand_address(instruction, site.detour.address(), registers);
    access.size = instruction.size;
  }
  if (site.is_locked_step || site.is_polled) step_before(task, site, registers, execution);
  access.before = peek_value(access.address, access.size);
  site_uses().execution = execution;
}

void after_site(Task& task, const Site& site, const GeneralRegisters& registers) {
  Execution execution = std::exchange(site_uses().execution, {});
  // The program's handler of a fault in the instruction may have run other sites meanwhile.
  if (execution.site != &site) return;
  SiteAccess& access = execution.access;
  access.after = peek_value(access.address, access.size);
  access.writes = access.op == Op::locked_compare ? accumulator_of(registers) == execution.accumulator
                                                  : access.size != 0 && site.detour.instruction().writes;
  if (site.is_watched) site_watcher()->on_access(task, access);
  if (execution.use != nullptr) step_after(task, execution);
}

void report_busy(BusySite site) {
  auto& busy = lane().busy_sites;
  const auto place = std::ranges::lower_bound(busy.view(), site) - busy.view().begin();
  if ((place < std::ssize(busy.view()) && busy.items[place] == site) || !busy.push(site)) return;
  const std::span all(busy.items.data(), busy.size);
  std::rotate(all.begin() + place, all.end() - 1, all.end());
}

void report_busy_sites(const SiteUses& uses) {
  if (uses.steps < kManyAdditions) return;
  for (const Touch& touch : uses.touches) {
    const WordUse& word = *uses.words.find(touch.address);
    touch.use->is_shared |= word.only_task == TaskId::none;
    touch.use->counts_references |= word.has_decreased && op_of(*touch.use->site) == Op::locked_add;
  }
  std::uint64_t on_private_counts = 0;
  for (const SiteUse* use : uses.all)
    on_private_counts += use->counts_references && !use->is_shared ? use->all_steps : 0;
  for (const SiteUse* use : uses.all) {
    const bool is_busy =
        use->counts_references ? on_private_counts >= kManyAdditions : use->all_steps >= kManyOthers;
    if (!use->site->is_polled && (is_busy || use->is_shared)) report_busy({use->site->name, use->is_shared});
  }
}

}  // namespace

void on_site(void* owner, const GeneralRegisters& registers, bool has_run) {
  Site& site = *static_cast<Site*>(owner);
  if (Task* task = current_task()) {
    const int saved_errno = errno;
    if (has_run) {
      after_site(*task, site, registers);
    } else {
      before_site(*task, site, registers);
    }
    errno = saved_errno;
  }
  if (!has_run && site.detour.runs_in_place()) run_in_place(site);
}

void prepare_sites_for_spawn() {
  arm_new_modules();
  if (this_process().site_uses.if_made() == nullptr || !is_alone()) return;
  for (SiteUse* use : site_uses().all) {
    set_muted(*use, false);
    use->steps = use->repeats = use->turns_alone = 0;
  }
}

void finish_sites() {
  if (this_process().site_uses.if_made() == nullptr) return;
  report_busy_sites(site_uses());
  unmute_sites();
}

void unmute_sites() {
  if (this_process().site_uses.if_made() == nullptr) return;
  for (SiteUse* use : site_uses().all) set_muted(*use, false);
}

}  // namespace reweave::engine
