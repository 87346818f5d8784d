// $TMPDIR and $TEST_TMPDIR. Each lane has a folder of its own, which is emptied before each run that needs
// it.
#pragma once

namespace reweave::engine {

/// Call before anything that may make a file. It is how a worker that makes many runs knows to look.
void note_files_touched();

}  // namespace reweave::engine
