// Between a Recording and the messages of proto/v1. Archives and recording files arrange the same parts.
#pragma once

#include <string>
#include <string_view>

#include "recorder/archive/archive.h"
#include "recorder/archive/frame.h"
#include "recorder/archive/identity.h"
#include "recorder/archive/messages.h"

namespace reweave::recorder {

struct Encoded {
  stored::Summary summary;
  /// Serialised messages, not yet framed, since an archive keeps equal ones once.
  std::string program;
  std::string symbols;
  /// Frames: the Run, its Tables, and its Events.
  std::string run;
  bool has_insights = false;
};

/// Throws Error if the recording is past a limit, or is such that `decode` would refuse it.
Encoded encode_recording(const Recording& recording);

// The rest throw Damaged.

Summary decode_summary(const stored::Summary& message);

/// The result is safe to report on and to replay, but only `check_identity` shows that its parts belong
/// together.
Recording decode_recording(const stored::Summary& summary, std::string_view program, std::string_view symbols,
                           FrameReader& run);

void check_identity(const stored::Summary& summary, const Recording& recording);

}  // namespace reweave::recorder
