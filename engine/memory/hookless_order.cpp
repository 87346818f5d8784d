#include "engine/memory/hookless_order.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <utility>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/memory/access.h"
#include "engine/memory/atomic.h"
#include "engine/memory/findings.h"
#include "engine/memory/hookless_code.h"
#include "engine/memory/race_facts.h"
#include "engine/memory/store_buffers.h"
#include "engine/memory/weak_memory.h"
#include "engine/platform/fiber.h"
#include "engine/protocol/hash.h"
#include "engine/protocol/site.h"
#include "engine/sites/sites.h"

namespace reweave::engine::memory {
namespace {

/// A watched access takes about 2 us, so a deciding run gives up after some 15 s.
constexpr std::uint64_t kMostDecidingAccesses = 8'000'000;

/// A load that sees one value this many times within a step is polling. As a step it lets the others run,
/// which is far cheaper than watching the 300,000 turns that GCC's OpenMP spins before it sleeps.
constexpr std::uint32_t kRepeatsBeforePolling = 2048;

constexpr std::string_view kOutsideSource = "another process, or a thread outside the bubble,";
constexpr std::string_view kAllocatorSource = "the allocator that is linked into the executable";

}  // namespace

/// What a watched plain instruction has done in this run.
struct PlainSite {
  bool is_known = false;
  // The facts that the run began with, and those that it has found.
  bool is_ordering = false;
  bool is_presumed = false;
  bool is_found_ordering = false;
  bool is_found_presumed = false;
  std::uint64_t executions = 0;

  // Its last execution, if it is a load.
  std::uint64_t observation = 0;  ///< A hash of the step, the address and the value.
  std::uint64_t address_sum = 0;
  std::uint64_t turn = 0;  ///< How much WatchedAccesses::address_sum had grown since the one before.
  std::uint32_t repeats = 0;
};

struct WatchedAccesses {
  /// What one task has last read with one instruction.
  struct Reading {
    std::uintptr_t address;
    std::uint64_t value;
    bool is_repeat;
  };

  Map<PlainSite> sites;  ///< By SiteName.
  Map<Reading> readings;
  bool has_unproven_order = false;
  std::uint64_t count = 0;
  std::uint64_t address_sum = 0;  ///< Grows by the same amount in each turn of a loop that only polls.
  std::uint64_t most_executions = 0;
  std::uintptr_t busiest = 0;
};

namespace {

WatchedAccesses& watched() { return *detector_state().watched_accesses; }

[[noreturn]] void give_up_on(std::string_view source) {
  publish_fact(race_fact(RaceFact::undecided, source, raw(Undecided::gave_up)));
  end_run(Ending::unmodelled);
}

PlainSite& plain_site(SiteName name) {
  PlainSite& site = watched().sites[raw(name)];
  if (!std::exchange(site.is_known, true)) {
    site.is_ordering = is_learned(site_fact(RaceFact::ordering, name));
    site.is_presumed = is_learned(site_fact(RaceFact::presumed, name));
  }
  return site;
}

void learn_site(SiteName name, bool is_proven) {
  PlainSite& site = plain_site(name);
  if (!std::exchange(is_proven ? site.is_found_ordering : site.is_found_presumed, true))
    publish_fact(site_fact(is_proven ? RaceFact::ordering : RaceFact::presumed, name));
}

bool has_unknown_plain_store(const TaskState& self, const Location& location) {
  return location.plain_store_epoch != 0 && !self.knows(location.plain_store_epoch) &&
         self.ignores_order == 0;
}

/// Whether the load has seen one value over and over, and now sees another.
bool ends_wait(const Task& task, const SiteAccess& access) {
  WatchedAccesses::Reading& last = watched().readings[hash_words(access.name, task.id)];
  const bool is_same_word = last.address == access.address;
  const bool has_waited = is_same_word && last.is_repeat && last.value != access.after;
  last = {access.address, access.after, is_same_word && last.value == access.after};
  return has_waited;
}

/// A library that shares a word with a thread of its own does so by design, whatever the program does.
bool is_by_own_thread(const Task& task, const SiteAccess& access) {
  dl_find_object module{};
  if (_dl_find_object(reinterpret_cast<void*>(access.instruction), &module) != 0) return false;
  const AddressRange mapped{reinterpret_cast<std::uintptr_t>(module.dlfo_map_start),
                            reinterpret_cast<std::uintptr_t>(module.dlfo_map_end)};
  const auto routine = reinterpret_cast<Code>(task.routine);
  return mapped.has(routine) && is_without_hooks(routine);
}

/// Whether to take order through a plain store and load of a word that may be no atomic.
bool may_presume(const SiteAccess& load, const Location& location) {
  if (plain_site(load.name).is_presumed && plain_site(location.plain_store).is_presumed) return true;
  if (!detector_state().is_deciding) return false;
  if (is_learned(kPresumeAll)) {
    learn_site(load.name, false);
    learn_site(location.plain_store, false);
    return true;
  }
  if (!std::exchange(watched().has_unproven_order, true))
    publish_fact(race_fact(RaceFact::undecided, module_name_at(load.instruction), raw(Undecided::unproven)));
  return false;
}

/// Calls `action` for each location that shares a byte with the access, and makes none.
template <class Action>
void for_each_location_in(const SiteAccess& access, Action action) {
  const Overflow* overflow = peek_cell(access.address).overflow();
  if (overflow == nullptr) return;
  const Record bytes = bytes_at(access.address, std::min(access.size, kGranule - access.address % kGranule));
  for (Location* location = overflow->locations; location != nullptr; location = location->next) {
    if ((location->bytes & bytes) != 0 && !location->is_annotated) action(*location);
  }
}

void read_without_hooks(TaskState& self, const SiteAccess& access, bool is_locked, bool is_atomic) {
  for_each_location_in(access, [&](Location& location) {
    location.is_atomic = location.is_atomic || is_atomic;
    if (!location.is_atomic && has_unknown_plain_store(self, location)) {
      if (may_presume(access, location)) self.acquire(location.latest.released);
      return;
    }
    const bool matters = location.latest.older != nullptr || !self.clock.covers(location.latest.released);
    if (matters && !is_locked && self.ignores_order == 0) learn_site(access.name, true);
    learn_store_if_needed(self, location);
    self.acquire(location.latest.released);
    forget_older_stores(location);
  });
}

void write_without_hooks(TaskState& self, const SiteAccess& access, bool is_locked, bool is_atomic) {
  bool had_history = false;
  for_each_location_in(access, [&](Location& other) {
    had_history = had_history || (other.has_value && other.latest.older != nullptr);
    other.has_value = false;
  });
  Location& location = location_at(access.address, access.size);
  location.is_atomic = location.is_atomic || is_atomic;
  location.latest.sequence_owner = TaskId::none;
  if (!is_locked && self.ignores_order == 0) {
    // Other tasks could otherwise go on to read values from before this store.
    if (had_history) learn_site(access.name, true);
    location.latest.released.zero();
    location.plain_store = access.name;
    location.plain_store_epoch = self.epoch;
  }
  self.release(location.latest.released);
}

/// Counts towards the bounds on a deciding run and on a polling loop.
void count_plain_access(const Task& task, const SiteAccess& access) {
  WatchedAccesses& all = watched();
  PlainSite& site = plain_site(access.name);
  if (detector_state().is_deciding) {
    ++lane().heartbeat;
    if (++site.executions > all.most_executions) {
      all.most_executions = site.executions;
      all.busiest = access.instruction;
    }
    if (++all.count > kMostDecidingAccesses) give_up_on(module_name_at(all.busiest));
  }
  all.address_sum += hash_words(access.address, access.after);
  if (access.op != Op::load) return;
  const std::uint64_t observation = hash_words(task.last_step, access.address, access.after);
  const std::uint64_t turn = all.address_sum - std::exchange(site.address_sum, all.address_sum);
  // A site that every run watches must be found at the same turn whether or not the others are watched.
  const bool is_same_turn = std::exchange(site.turn, turn) == turn || site.is_ordering || site.is_presumed;
  site.repeats =
      std::exchange(site.observation, observation) == observation && is_same_turn ? site.repeats + 1 : 0;
  if (site.repeats == kRepeatsBeforePolling) request_polled_site(access.instruction);
}

bool is_undecided(std::string_view source) {
  return is_learned(race_fact(RaceFact::undecided, source, raw(Undecided::gave_up))) ||
         is_learned(race_fact(RaceFact::undecided, source, raw(Undecided::unproven)));
}

bool may_be_on_heap(std::uintptr_t address) {
  dl_find_object module{};
  return _dl_find_object(reinterpret_cast<void*>(address), &module) != 0 &&
         (address < kStacksAddress || address >= kPageTableAddress) &&
         address < host_fiber().stack_high - default_stack_bytes();
}

void stop_pending(TaskState& self) {
  if (Location* location = std::exchange(self.pending_location, nullptr)) --location->pending_steps;
}

class OrderWatcher final : public SiteWatcher {
 public:
  Object* object_of(Task& task, const SiteAccess& access) override {
    if (task.memory_state == nullptr || peek_cell(access.address).is_freed()) return nullptr;
    TaskState& self = state_of(task);
    stop_pending(self);
    self.pending_location = &as_object(location_at(access.address, access.size));
    ++self.pending_location->pending_steps;
    return self.pending_location;
  }

  void on_access(Task& task, const SiteAccess& access) override {
    if (task.memory_state == nullptr) return;
    TaskState& self = state_of(task);
    stop_pending(self);
    if (access.op == Op::locked_fence) return order_by_fence(self, MemoryOrder(__ATOMIC_SEQ_CST));
    const bool is_locked = access.op != Op::load && access.op != Op::store && access.op != Op::polled_load;
    if (!is_locked) count_plain_access(task, access);
    if (peek_cell(access.address).is_freed()) {
      if (!is_locked || self.is_in_allocator) return;
      const OriginId origin = self.calls.origin(CallFrame{access.code, REWEAVE_CALLER_STACK});
      report_use_after_free(self, access.address, kAtomicWrite | (Record{raw(origin)} << kOriginShift));
    }
    if (is_locked) log_synchronisation(task.id, reinterpret_cast<const void*>(access.address + 1));
    const bool is_atomic = is_locked || access.op == Op::polled_load || plain_site(access.name).is_ordering ||
                           (!access.writes && ends_wait(task, access)) || is_by_own_thread(task, access);
    if (is_locked || !access.writes) read_without_hooks(self, access, is_locked, is_atomic);
    if (access.writes) write_without_hooks(self, access, is_locked, is_atomic);
  }

  void choose_sites(const ModuleCode& code, std::uint64_t code_hash) override {
    const auto fact_at = [code_hash](RaceFact kind, std::uint64_t offset) {
      return site_fact(kind, site_name(code_hash, offset));
    };
    const auto module_of = [](std::uint64_t word) { return word >> kFactOffsetBits; };
    const auto is_named = [&](RaceFact kind, std::uint64_t offset) {
      return is_learned(fact_at(kind, offset));
    };
    // The new sites of one call are not yet known to each other, so no instruction may be asked for twice.
    for (const RaceFact kind : {RaceFact::ordering, RaceFact::presumed}) {
      const std::uint64_t first = fact_at(kind, 0);
      for (const std::uint64_t fact :
           std::ranges::equal_range(lane().learned.view(), module_of(first), {}, module_of)) {
        if (kind == RaceFact::ordering || !is_named(RaceFact::ordering, fact - first))
          watch_instruction(code.begin() + (fact - first));
      }
    }
    if (!knows_any(RaceFact::deciding)) return;
    const DetectorState* run = this_run().detector.if_made();
    const bool is_for_later = run == nullptr || !run->is_deciding;
    for (const std::uint32_t offset : possible_atomics(code, code_hash)) {
      if (!is_named(RaceFact::ordering, offset) && !is_named(RaceFact::presumed, offset))
        watch_instruction(code.begin() + offset, is_for_later);
    }
  }
};

}  // namespace

void watch_code_without_hooks() { watch_sites(*new (allocate_lasting(sizeof(OrderWatcher))) OrderWatcher); }

void note_doubt(Epoch epoch) {
  const LastingVector<std::uintptr_t>& libraries = detector_cache().libraries_to_watch;
  add_note(NoteKind::doubt, libraries.empty() ? "" : module_name_at(libraries[0]), {.address = epoch});
}

void start_deciding_if_in_doubt(Epoch epoch) {
  if (!is_learned(plain_fact(RaceFact::deciding, epoch))) return;
  detector_state().awaits_deciding = false;
  const Uncontrolled uncontrolled;
  if (const std::uintptr_t library = find_unwatched_module()) give_up_on(module_name_at(library));
  detector_state().is_deciding = true;
  watch_later_sites();
}

void give_up_unless_decidable(std::uintptr_t address) {
  if (!detector_state().is_deciding) return;
  if (detector_state().has_outside_writes) give_up_on(kOutsideSource);
  // The block may have been freed and allocated again between the two accesses.
  if (detector_cache().has_own_malloc && may_be_on_heap(address)) give_up_on(kAllocatorSource);
}

void learn_store_if_needed(const TaskState& self, const Location& location) {
  if (has_unknown_plain_store(self, location)) learn_site(location.plain_store, true);
}

std::string_view source_of_unseen_order() {
  if (!knows_any(RaceFact::undecided)) return {};
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    const std::string_view name = module_name_at(reinterpret_cast<std::uintptr_t>(module->l_ld));
    if (is_undecided(name)) return name;
  }
  for (const std::string_view source : {kOutsideSource, kAllocatorSource}) {
    if (is_undecided(source)) return source;
  }
  return {};
}

}  // namespace reweave::engine::memory
