// Makes steps of instructions in code that was not built for reweave.
//
// A **site** is an instruction that is patched in memory to call the engine (platform/detour.h). There are
// three reasons for one:
//
//   locked   It is an atomic read-modify-write, a seq_cst store or a fence. Every module is searched for
//   these
//            when it is first seen. Each has a switch point before it and one after it, since the atomic
//            loads around it cannot be seen. steps.cpp says when a locked instruction is no step.
//   polled   A waiting loop was seen to go round it, in this run or an earlier one.
//   watched  The race detector wants to hear of it. It makes no step.
//
// Which sites a run has depends only on the program, Settings::locked_limit and Lane::learned, so a recording
// determines them. There are none where system calls cannot be trapped, or once the worker has real threads
// beside the bubble: those may block the signal of a trap, or run code while it is being patched.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "engine/core/task.h"
#include "engine/platform/module_code.h"
#include "engine/protocol/site.h"

namespace reweave::engine {

/// One execution of a site by a task.
struct SiteAccess {
  Op op{};                     ///< A locked_* one, polled_load or, if it is only watched, load or store.
  std::uintptr_t address = 0;  ///< 0 for a fence.
  std::size_t size = 0;
  Code code = nullptr;
  SiteName name{};
  std::uintptr_t instruction = 0;  ///< Where it begins.
  // These are known only once it has run. The values are those of peek_value.
  std::uint64_t before = 0;
  std::uint64_t after = 0;
  bool writes = false;  ///< False for a compare-and-swap that failed.
};

class SiteWatcher {
 public:
  /// The object for the access's step, or null to leave that to this folder.
  virtual Object* object_of(Task& task, const SiteAccess& access) = 0;

  /// Just after the instruction, and before the switch point that follows it.
  virtual void on_access(Task& task, const SiteAccess& access) = 0;

  /// May call watch_instruction for the module, none of whose code is patched meanwhile. It is asked again
  /// whenever Lane::learned changes. `code_hash` is for site_name.
  virtual void choose_sites(const ModuleCode& /*code*/, std::uint64_t /*code_hash*/) {}

 protected:
  SiteWatcher() = default;
  ~SiteWatcher() = default;
  SiteWatcher(const SiteWatcher&) = default;
  SiteWatcher& operator=(const SiteWatcher&) = default;
};

/// From the next arm_sites() on, the watcher hears of every locked instruction that a task runs, step or not.
void watch_sites(SiteWatcher& watcher);

/// For SiteWatcher::choose_sites. An instruction must begin there: see CodeScan. False if it cannot be a
/// site. If `is_for_later`, it stays as it is until the run calls watch_later_sites().
bool watch_instruction(std::uintptr_t address, bool is_for_later = false);
void watch_later_sites();

/// Patches this process's modules for the lane's order. If neither has changed, that costs next to nothing. A
/// lane calls it before it forks, so that its workers need not.
void arm_sites();

/// The same within a run, and only for modules that have been loaded since.
void arm_new_modules();

/// For the start of a run: arm_sites(), and says in the outcome whether locked instructions can be seen.
void start_sites();

/// For the end of a run: tells the supervisor of its busy sites, and leaves the code as the run found it.
void finish_sites();

/// Only the last of those, for a forked child.
void unmute_sites();

/// Puts all instructions back, until the next arm_sites().
void remove_sites();

/// For just before the loader unmaps these bytes.
void forget_code(std::uintptr_t begin, std::size_t size);

/// Whether `code` is in a module whose locked instructions are sites.
bool has_sites(std::uintptr_t code);

/// Makes a site of the instruction, or of the one that `instruction` is a copy of: at once, and from the
/// start of later runs. False if it cannot be one.
bool request_polled_site(std::uintptr_t instruction);

/// For the handler of a fault. True if the engine has caused it, and `context` can resume.
bool serve_site_signal(const siginfo_t& signal, ucontext_t& context);

/// For the handler of any other fault. If it came from the copy of an instruction, moves to the original.
void blame_original_instruction(ucontext_t& context);

}  // namespace reweave::engine
