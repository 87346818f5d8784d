// What an `ID|FILE` argument stands for.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/protocol/directive.h"
#include "recorder/model/recording.h"
#include "replay/schedule/statics.h"

namespace reweave::replay {

struct Source {
  recorder::Recording recording;
  /// Set if this is a schedule file, or was imported from one. Then the recording has no events and no
  /// command, and a run was exactly this schedule if it has the recording's trace hash.
  std::optional<std::vector<Directive>> pinned;
  std::optional<Statics> statics;  ///< What that file says.
};

/// `argument` is a schedule file, a recording file, or an ID in the archive. The archive is opened and closed
/// again, so the caller must not have it open. Throws recorder::Error.
Source load_source(const std::string& argument, const std::filesystem::path& archive);

/// For a recording that is loaded already.
Source source_of(recorder::Recording recording);

/// A schedule file as a recording that an archive can keep: its text is in a note. Throws recorder::Error.
recorder::Recording read_schedule_file(const std::filesystem::path& path);

}  // namespace reweave::replay
