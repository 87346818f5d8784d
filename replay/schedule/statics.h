// Keeps a schedule's counts right when a change adds synchronisation of its own, such as a logger's mutex.
//
// "Until its third lock" would stop a task too early if it now takes another lock on the way. What is added
// is nearly always static, and a static variable has a name that outlives a rebuild. So a schedule keeps the
// names of those that its run used, and operations on any other are not counted. Mutexes on the heap or a
// stack have no names, so they are told apart only from a run that used none.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/protocol/directive.h"
#include "recorder/model/trace.h"

namespace reweave::replay {

/// The executable's variables by name, kLibraryStatics for all those of shared libraries, and kOtherMutexes
/// for all mutexes that are not static.
using Statics = std::set<std::string>;
inline constexpr const char* kLibraryStatics = "(libraries)";
inline constexpr const char* kOtherMutexes = "(other mutexes)";

/// Those that were used after the first `skipped` steps. Nothing if one has no name, as in a stripped
/// program.
std::optional<Statics> statics_of(const recorder::Trace& trace, std::uint64_t skipped = 0);

/// The directives that ignore every other static variable of `executable`. If one of `known` is not there, it
/// may have been renamed or moved to the heap, so none is ignored.
std::vector<Directive> ignore_all_but(const Statics& known, const std::filesystem::path& executable);

}  // namespace reweave::replay
