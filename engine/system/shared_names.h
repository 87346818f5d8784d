// Files and addresses that a run uses, and that parallel runs may be using too.
//
// A run names the first of them. If it fails, the supervisor repeats it alone before believing it.
#pragma once

#include <string_view>

namespace reweave::engine {

/// `what` completes "All runs share".
void note_shared_name(std::string_view what);

/// For a path that the run makes, changes or removes. `folder` is what a relative one starts from.
void note_path_changed(int folder, const char* path);

}  // namespace reweave::engine
