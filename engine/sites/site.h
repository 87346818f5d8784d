// What the files of this folder share.
#pragma once

#include <cstdint>

#include "engine/platform/detour.h"
#include "engine/protocol/site.h"
#include "engine/sites/sites.h"

namespace reweave::engine {

/// Lasts as long as the worker. Runs only mute it, and undo that.
struct Site {
  Detour detour;
  SiteName name{};
  int protection = 0;           ///< Of its page.
  bool is_locked_step = false;  ///< It is locked, and not known to touch only private memory.
  bool is_polled = false;
  bool is_watched = false;
  bool is_watched_later = false;
  bool is_armed = false;

  [[nodiscard]] bool is_wanted() const { return is_locked_step || is_polled || is_watched; }
  [[nodiscard]] CodeWriter writer() const { return {detour.address(), detour.end() + 1, protection}; }
};

/// Null unless there is one.
SiteWatcher* site_watcher();

/// For the end of the first call of a site whose detour runs in place.
void run_in_place(Site& site);

/// The DetourHandler of every site.
void on_site(void* owner, const GeneralRegisters& registers, bool has_run);

/// For Worker::before_spawn. If the task is alone, every site gets its full limit again.
void prepare_sites_for_spawn();

}  // namespace reweave::engine
