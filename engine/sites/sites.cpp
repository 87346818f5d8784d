// Finds the sites of each module, and patches them.
#include "engine/sites/sites.h"

#include <link.h>

#include <algorithm>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/code_scan.h"
#include "engine/platform/peek.h"
#include "engine/platform/signal_context.h"
#include "engine/sites/site.h"

namespace reweave::engine {
namespace {

struct SitesOfModule {
  ModuleCode code;
  bool is_left_alone = false;
  bool is_loaded = true;
  bool is_armed = false;  ///< For the present order.
  std::uint64_t code_hash = 0;
  LastingVector<Site*> sites;  ///< By address, up to `sorted`.
  std::uint32_t sorted = 0;
};

}  // namespace

struct SiteTable {
  LastingVector<SitesOfModule*> modules;
  StubPool stubs;
  SiteWatcher* watcher = nullptr;
  Site* running_in_place = nullptr;
  std::uint64_t order_hash = 0;   ///< Of what the sites were armed for, or 0 if none are.
  std::uint64_t loads = 0;        ///< Modules that had been loaded and unloaded by then.
  bool has_missed_sites = false;  ///< There was no memory near a locked instruction.
  bool can_patch = can_make_detours();
};

namespace {

SiteTable& site_table() { return *worker.sites; }

template <class T>
T* make_lasting(T value) {
  return new (allocate_lasting(sizeof(T))) T(value);
}

SitesOfModule* module_at(std::uintptr_t address) {
  if (worker.sites.if_made() == nullptr) return nullptr;
  for (SitesOfModule* module : site_table().modules) {
    if (module->code.holds(address)) return module->is_left_alone ? nullptr : module;
  }
  return nullptr;
}

/// The site whose instruction has the byte at `address`, or null.
Site* site_at(const SitesOfModule& module, std::uintptr_t address) {
  const std::span<Site* const> sites(module.sites.begin(), module.sorted);
  const auto found =
      std::ranges::upper_bound(sites, address, {}, [](Site* site) { return site->detour.end(); });
  return found != sites.end() && (*found)->detour.address() <= address ? *found : nullptr;
}

/// Call before arming a new site.
void sort_sites(SitesOfModule& module) {
  if (std::exchange(module.sorted, module.sites.size()) == module.sites.size()) return;
  std::ranges::sort(module.sites, {}, [](Site* site) { return site->detour.address(); });
  // A punned jump ends in the next instruction, so that one must not change.
  for (std::uint32_t next = 1; next < module.sorted; ++next) {
    Site& site = *module.sites[next - 1];
    if (!site.detour.puns_on(module.sites[next]->detour.address())) continue;
    site.detour.stop_punning();
    CodeWriter writer = site.writer();
    if (site.is_armed) site.detour.set_armed(writer, true);
  }
}

/// Null if no movable instruction begins there. A new site cannot be found until sort_sites().
Site* find_or_add_site(SitesOfModule& module, std::uintptr_t address) {
  if (!module.code.holds(address)) return nullptr;
  if (Site* site = site_at(module, address)) return site->detour.address() == address ? site : nullptr;
  const std::optional<Instruction> instruction = decode_instruction(module.code.bytes_from(address));
  if (!instruction || !instruction->is_movable ||
      site_at(module, address + instruction->length - 1) != nullptr)
    return nullptr;
  void* memory = allocate_lasting(sizeof(Site));
  std::optional<Detour> detour =
      Detour::make(site_table().stubs, address, *instruction, on_site, memory, lane().order.debugged);
  if (!detour) return nullptr;
  if (instruction->locking != Locking::none)
    detour->try_punning(site_table().stubs, module.code.bytes_from(address));
  module.sites.push(new (memory) Site{*detour, site_name(module.code_hash, address - module.code.begin()),
                                      module.code.protection()});
  return module.sites.back();
}

/// Searching takes some milliseconds for each MiB, so the lane keeps the result for libraries that every run
/// loads anew.
ScannedCode scan_once(const ModuleCode& code) {
  const std::span<const ScannedCode> known = lane().scanned_code.view();
  ScannedCode scanned{.file_hash = code.hash_of_file_status()};
  auto earlier = std::ranges::find(known, scanned.file_hash, &ScannedCode::file_hash);
  if (scanned.file_hash != 0 && earlier != known.end()) return *earlier;
  scanned.code_hash = code.hash_of_bytes();
  earlier = std::ranges::find(known, scanned.code_hash, &ScannedCode::code_hash);
  if (earlier != known.end()) return *earlier;

  auto& offsets = lane().locked_offsets;
  scanned.offsets.begin = static_cast<std::uint32_t>(offsets.size);
  CodeScan scan(code);
  for (std::uintptr_t at = scan.next_locked(code.begin()); at != 0; at = scan.next_locked(at + 1)) {
    scanned.offsets.size += offsets.push(static_cast<std::uint32_t>(at - code.begin())) ? 1 : 0;
    ++lane().heartbeat;
  }
  lane().scanned_code.push(scanned);
  return scanned;
}

void add_module(const ModuleCode& code) {
  SitesOfModule& module = *make_lasting(SitesOfModule{.code = code, .is_left_alone = serves_engine(code)});
  site_table().modules.push(&module);
  if (module.is_left_alone) return;
  if (lane().order.debugged) module.code.read_from_file();
  const ScannedCode scanned = scan_once(module.code);
  module.code_hash = scanned.code_hash;
  for (const std::uint32_t offset : lane().locked_offsets.view(scanned.offsets))
    site_table().has_missed_sites |= find_or_add_site(module, code.begin() + offset) == nullptr;
  sort_sites(module);
}

void drop_unloaded_modules() {
  LastingVector<SitesOfModule*>& modules = site_table().modules;
  for (std::uint32_t index = modules.size(); index-- != 0;) {
    if (modules[index]->is_loaded) continue;
    for (Site* site : modules[index]->sites) site->is_armed = false;
    modules[index] = modules.back();
    modules.pop();
  }
}

int meet_module(dl_phdr_info* loaded, std::size_t /*size*/, void* /*data*/) {
  for (const Elf64_Phdr& segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
    const std::optional<ModuleCode> code = ModuleCode::of(*loaded, segment);
    if (!code) continue;
    SitesOfModule** known = std::ranges::find_if(site_table().modules, [&](const SitesOfModule* module) {
      return module->code.begin() == code->begin() && module->code.end() == code->end();
    });
    if (known != site_table().modules.end()) {
      (*known)->is_loaded = true;
    } else {
      add_module(*code);
    }
  }
  return 0;
}

std::uint64_t count_loads() {
  std::uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* out) {
        *static_cast<std::uint64_t*>(out) = module->dlpi_adds + module->dlpi_subs;
        return 1;
      },
      &loads);
  return loads;
}

/// The facts of one kind about the module's sites.
std::span<const std::uint64_t> facts_about(const SitesOfModule& module, RaceFact kind) {
  const std::uint64_t first = site_fact(kind, site_name(module.code_hash, 0));
  const auto module_of = [](std::uint64_t word) { return word >> kFactOffsetBits; };
  return std::ranges::equal_range(lane().learned.view(), module_of(first), {}, module_of);
}

void set_armed(Site& site, CodeWriter& writer, bool is_armed) {
  if (site.is_armed == is_armed) return;
  if (site.detour.set_armed(writer, is_armed)) {
    site.is_armed = is_armed;
  } else {
    site_table().can_patch = false;
  }
}

void disarm(SitesOfModule& module) {
  CodeWriter writer(module.code.begin(), module.code.end(), module.code.protection());
  for (Site* site : module.sites) set_armed(*site, writer, false);
}

bool makes_locked_steps() {
  return settings().locked_limit != 0 && !settings().without.has(Variation::atomics);
}

void arm(SitesOfModule& module) {
  SiteWatcher* const watcher = site_table().watcher;
  const std::span<const std::uint64_t> private_sites = facts_about(module, RaceFact::private_site);
  for (Site* site : module.sites) {
    const bool is_locked = site->detour.instruction().locking != Locking::none;
    site->is_locked_step =
        is_locked && makes_locked_steps() &&
        !std::ranges::binary_search(private_sites, site_fact(RaceFact::private_site, site->name));
    site->is_polled = site->is_watched_later = false;
    site->is_watched = is_locked && watcher != nullptr;
  }
  for (const std::uint64_t fact : facts_about(module, RaceFact::polled)) {
    if (Site* site = find_or_add_site(module, module.code.begin() + fact % (1ULL << kFactOffsetBits)))
      site->is_polled = true;
    sort_sites(module);
  }
  if (watcher != nullptr) {
    disarm(module);
    watcher->choose_sites(module.code, module.code_hash);
    sort_sites(module);
  }
  CodeWriter writer(module.code.begin(), module.code.end(), module.code.protection());
  for (Site* site : module.sites) set_armed(*site, writer, site->is_wanted());
}

bool can_have_sites() { return worker.can_trap && !worker.has_outside_threads && site_table().can_patch; }

/// Of all in the lane's order that decides which sites there are. Never 0.
std::uint64_t hash_of_order() {
  std::uint64_t hash = fold(makes_locked_steps() ? 1 : 2, site_table().watcher != nullptr ? 1 : 0);
  for (const std::uint64_t fact : lane().learned.view()) hash = fold(hash, fact);
  return hash | 1;
}

}  // namespace

SiteWatcher* site_watcher() { return site_table().watcher; }

void run_in_place(Site& site) {
  CodeWriter writer = site.writer();
  site.detour.swap_traps(writer);
  site_table().running_in_place = &site;
}

void watch_sites(SiteWatcher& watcher) { site_table().watcher = &watcher; }

bool watch_instruction(std::uintptr_t address, bool is_for_later) {
  SitesOfModule* module = module_at(address);
  Site* site = module != nullptr ? find_or_add_site(*module, address) : nullptr;
  if (site != nullptr) (is_for_later ? site->is_watched_later : site->is_watched) = true;
  return site != nullptr;
}

void watch_later_sites() {
  if (!can_have_sites()) return;
  site_table().order_hash = 0;  // The next run must start without them.
  for (SitesOfModule* module : site_table().modules) {
    CodeWriter writer(module->code.begin(), module->code.end(), module->code.protection());
    for (Site* site : module->sites) {
      if (!site->is_watched_later) continue;
      site->is_watched = true;
      set_armed(*site, writer, true);
    }
    ++lane().heartbeat;
  }
}

void arm_sites() {
  if (!can_have_sites()) return;
  const std::uint64_t order_hash = hash_of_order();
  if (std::exchange(site_table().order_hash, order_hash) != order_hash) {
    for (SitesOfModule* module : site_table().modules) module->is_armed = false;
  }
  arm_new_modules();
}

void arm_new_modules() {
  if (!can_have_sites()) return;
  SiteTable& table = site_table();
  if (const std::uint64_t loads = count_loads(); std::exchange(table.loads, loads) != loads) {
    for (SitesOfModule* module : table.modules) module->is_loaded = false;
    dl_iterate_phdr(meet_module, nullptr);
    drop_unloaded_modules();
  }
  for (SitesOfModule* module : table.modules) {
    if (!std::exchange(module->is_armed, true) && !module->is_left_alone) arm(*module);
  }
  if (!table.can_patch) remove_sites();
  if (table.has_missed_sites) add_trait(trait::kUnmodelledOrder);
}

void start_sites() {
  arm_sites();
  worker.before_spawn = prepare_sites_for_spawn;
  if (makes_locked_steps() && can_have_sites()) add_trait(trait::kLockedSteps);
}

void remove_sites() {
  if (worker.sites.if_made() == nullptr) return;
  site_table().order_hash = 0;
  for (SitesOfModule* module : site_table().modules) disarm(*module);
}

void forget_code(std::uintptr_t begin, std::size_t size) {
  if (worker.sites.if_made() == nullptr) return;
  for (SitesOfModule* module : site_table().modules) module->is_loaded = module->code.begin() - begin >= size;
  drop_unloaded_modules();
}

bool has_sites(std::uintptr_t code) { return can_have_sites() && module_at(code) != nullptr; }

bool request_polled_site(std::uintptr_t instruction) {
  if (!can_have_sites()) return false;
  if (const auto* copied = static_cast<const Site*>(site_table().stubs.owner_at(instruction)))
    instruction = copied->detour.address();
  SitesOfModule* module = module_at(instruction);
  Site* site = module != nullptr ? find_or_add_site(*module, instruction) : nullptr;
  if (site == nullptr) return false;
  sort_sites(*module);
  CodeWriter writer = site->writer();
  set_armed(*site, writer, true);
  site->detour.set_muted(writer, false);
  if (std::exchange(site->is_polled, true)) return site->is_armed;
  // The next order need not have the fact, and the site must then go.
  site_table().order_hash = 0;
  if (lane().new_facts.push(site_fact(RaceFact::polled, site->name))) lane().batch_ends = true;
  return site->is_armed;
}

bool serve_site_signal(const siginfo_t& signal, ucontext_t& context) {
  if (signal.si_code > 0 && skip_failed_peek(context)) return true;
  if (worker.sites.if_made() == nullptr) return false;
  if (Site* site = std::exchange(site_table().running_in_place, nullptr)) {
    CodeWriter writer = site->writer();
    site->detour.swap_traps(writer);
    return site->detour.finish_in_place(context);
  }
  if (signal.si_signo != SIGSEGV || signal.si_code != SI_KERNEL) return false;
  const SitesOfModule* module = module_at(instruction_pointer(context));
  const Site* site = module != nullptr ? site_at(*module, instruction_pointer(context)) : nullptr;
  return site != nullptr && site->is_armed && site->detour.enter_from_trap(context);
}

void blame_original_instruction(ucontext_t& context) {
  if (worker.sites.if_made() == nullptr) return;
  if (const auto* site = static_cast<const Site*>(site_table().stubs.owner_at(instruction_pointer(context))))
    site->detour.leave_on_fault(context);
}

}  // namespace reweave::engine
