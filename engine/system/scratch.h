// $TMPDIR and $TEST_TMPDIR. Each lane has a folder of its own, which is emptied before each run that needs
// it.
#pragma once

#include <string_view>

namespace reweave::engine {

bool is_in_scratch_folder(std::string_view file);

/// Call before anything that may make a file. It is how a worker that makes many runs knows to look.
void note_files_touched();

}  // namespace reweave::engine
