// An archive that several campaigns of one process write to at once. LMDB allows a process to open it only
// once.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "recorder/archive/archive.h"

namespace reweave::replay {

class SharedArchive {
 public:
  explicit SharedArchive(const std::filesystem::path& folder) {
    static std::map<std::filesystem::path, std::weak_ptr<recorder::Archive>> open;
    const std::lock_guard lock(mutex());
    archive_ = open[folder].lock();
    if (!archive_)
      open[folder] = archive_ = std::make_shared<recorder::Archive>(folder, recorder::Archive::Mode::write);
  }

  ~SharedArchive() {
    const std::lock_guard lock(mutex());
    archive_.reset();
  }

  SharedArchive(const SharedArchive&) = delete;
  SharedArchive& operator=(const SharedArchive&) = delete;

  /// Calls `action` with the archive, while no other campaign uses it.
  auto use(const auto& action) const {
    const std::lock_guard lock(mutex());
    return action(*archive_);
  }

 private:
  static std::mutex& mutex() {
    static std::mutex shared;
    return shared;
  }

  std::shared_ptr<recorder::Archive> archive_;
};

}  // namespace reweave::replay
