// Preloaded into reweave. With FULL_AT=N, the Nth call that changes a file, and every later one, fails for
// lack of space. With KILL_AT=N, the process is killed there instead, halfway through if the call is a write.
// With FULL_UNTIL_FREED, no new file can be written until a hole is punched in one.
// With ON_NFS, every disk says that it is NFS.
#include <dlfcn.h>
#include <linux/magic.h>
#include <sys/types.h>
#include <sys/vfs.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace {

std::atomic<long> calls = 0;
std::atomic<bool> freed = false;

// The program under test inherits the environment, and its disk is sound.
[[gnu::constructor]] void spare_children() { ::unsetenv("LD_PRELOAD"); }

bool has_reached(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && calls >= std::atol(value);
}

template <class Result, class... Arguments>
Result forward(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

template <class Result, class... Arguments>
Result change(const char* name, Arguments... arguments) {
  ++calls;
  if (has_reached("KILL_AT")) static_cast<void>(std::raise(SIGKILL));
  if (!has_reached("FULL_AT")) return forward<Result>(name, arguments...);
  errno = ENOSPC;
  return -1;
}

}  // namespace

// Declared under other names, since libc's headers add attributes and exception specifications.
ssize_t faulty_write(int file, const void* bytes, size_t size) asm("write");
ssize_t faulty_pwrite(int file, const void* bytes, size_t size, off_t offset) asm("pwrite");
ssize_t faulty_writev(int file, const void* parts, int count) asm("writev");
int faulty_fsync(int file) asm("fsync");
int faulty_fdatasync(int file) asm("fdatasync");
int faulty_rename(const char* from, const char* to) asm("rename");
int faulty_fallocate(int file, off_t offset, off_t size) asm("posix_fallocate");
int faulty_punch(int file, int mode, off_t offset, off_t size) asm("fallocate");
int faulty_statfs(const char* path, struct statfs* disk) asm("statfs");

ssize_t faulty_write(int file, const void* bytes, size_t size) {
  if (file > 2 && !freed && std::getenv("FULL_UNTIL_FREED") != nullptr) {
    errno = ENOSPC;
    return -1;
  }
  return file <= 2 ? forward<ssize_t>("write", file, bytes, size)
                   : change<ssize_t>("write", file, bytes, size);
}

ssize_t faulty_pwrite(int file, const void* bytes, size_t size, off_t offset) {
  // The kernel copies a page at a time, and may be interrupted between two.
  constexpr size_t kPage = 4096;
  if (size >= 2 * kPage && std::getenv("KILL_AT") != nullptr)
    forward<ssize_t>("pwrite", file, bytes, kPage, offset);
  return change<ssize_t>("pwrite", file, bytes, size, offset);
}

ssize_t faulty_writev(int file, const void* parts, int count) {
  return change<ssize_t>("writev", file, parts, count);
}
int faulty_fsync(int file) { return change<int>("fsync", file); }
int faulty_fdatasync(int file) { return change<int>("fdatasync", file); }
int faulty_rename(const char* from, const char* to) { return change<int>("rename", from, to); }

int faulty_fallocate(int file, off_t offset, off_t size) {
  const int result = change<int>("posix_fallocate", file, offset, size);
  return result < 0 ? errno : result;
}

int faulty_punch(int file, int mode, off_t offset, off_t size) {
  freed = true;
  return forward<int>("fallocate", file, mode, offset, size);
}

int faulty_statfs(const char* path, struct statfs* disk) {
  const int result = forward<int>("statfs", path, disk);
  if (result == 0 && std::getenv("ON_NFS") != nullptr) disk->f_type = NFS_SUPER_MAGIC;
  return result;
}
