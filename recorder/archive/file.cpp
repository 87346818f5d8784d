#include "recorder/archive/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "recorder/model/error.h"

namespace reweave::recorder {

void throw_file_error(std::string_view action, const std::filesystem::path& path, int code) {
  throw Error(fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code)));
}

File::File(const std::filesystem::path& path, int flags, std::filesystem::path name, mode_t mode)
    : path_(std::move(name)), descriptor_(::open(path.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) throw_file_error((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path_, errno);
}

File::File(int descriptor, std::filesystem::path name)
    : path_(std::move(name)), descriptor_(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  if (descriptor_ < 0) throw_file_error("use", path_, errno);
}

File::~File() { ::close(descriptor_); }

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      // Whoever shares an inherited pipe may have made it non-blocking.
      pollfd room{.fd = descriptor_, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else {
      throw_file_error("write", path_, errno);
    }
  }
}

void File::sync() const {
  // EINVAL: this kind of file, or its file system, has nothing to flush.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) throw_file_error("write", path_, errno);
}

bool File::lock(int operation) const {
  if (TEMP_FAILURE_RETRY(::flock(descriptor_, operation)) == 0) return true;
  if (errno != EWOULDBLOCK) throw_file_error("lock", path_, errno);
  return false;
}

Replacement::Replacement(std::filesystem::path target, std::filesystem::path temporary, mode_t new_mode)
    : target_(std::move(target)),
      temporary_(std::move(temporary)),
      // The target may be private, and then its next contents must be so from their first byte.
      file_(temporary_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, target_,
            ::access(target_.c_str(), F_OK) == 0 ? kPrivateMode : new_mode) {}

Replacement::~Replacement() {
  if (!committed_) ::unlink(temporary_.c_str());
}

void Replacement::commit() {
  if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
    // Whoever could use the old file can use the new one, as far as we are allowed to arrange it.
    [[maybe_unused]] const int refused = ::fchown(file_.descriptor(), old.st_uid, old.st_gid);
    ::fchmod(file_.descriptor(), old.st_mode & ACCESSPERMS);
  }
  file_.sync();
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) throw_file_error("write", target_, errno);
  committed_ = true;
  File(std::filesystem::absolute(target_).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace reweave::recorder
