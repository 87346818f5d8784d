#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "scenario.h"

namespace {

void note_next_event(int watcher) {
  const std::string bytes = read_some(watcher, sizeof(inotify_event) + 16);
  inotify_event event{};
  std::memcpy(&event, bytes.data(), sizeof event);
  note(std::to_string(event.mask), &bytes[sizeof event]);
}

}  // namespace

SCENARIO(inotify_sees_each_change) {
  const std::string folder = temporary("watched");
  mkdir(folder.c_str(), 0700);
  const int watcher = inotify_init();
  SEE(inotify_add_watch(watcher, folder.c_str(), IN_CREATE | IN_ATTRIB | IN_CLOSE_WRITE | IN_DELETE));
  SEE(inotify_add_watch(watcher, temporary("missing").c_str(), IN_CREATE));
  const std::string path = folder + "/file";
  int fd = -1;
  const std::initializer_list<std::function<void()>> changes{[&] { fd = creat(path.c_str(), 0600); },
                                                             [&] { fchmod(fd, 0400); }, [&] { close(fd); },
                                                             [&] {
                                                               if (fork() == 0) _exit(unlink(path.c_str()));
                                                             }};
  for (const auto& change : changes) {
    const auto changer = start(change);
    note_next_event(watcher);
  }
  wait(nullptr);
}

SCENARIO(syncing_files) {
  const int fd = creat(temporary("synced").c_str(), 0600);
  write_all(fd, "row");
  SEE(fsync(fd));
  SEE(fdatasync(fd));
  SEE(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
  SEE(sync_file_range(fd, -1, 0, SYNC_FILE_RANGE_WRITE));
  SEE(fsync(open(temporary("").c_str(), O_RDONLY)));
  SEE(fsync(open(temporary("synced").c_str(), O_PATH)));
  SEE(fsync(Pipe().out));
  SEE(fsync(99));
  for (const int flag : {O_SYNC, O_DSYNC})
    SEE(fcntl(open(temporary("logged").c_str(), O_WRONLY | O_CREAT | flag, 0600), F_GETFL));
}
