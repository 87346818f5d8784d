// launch_loop COUNT PROGRAM: starts PROGRAM that many times, one after another, as cheaply as POSIX allows.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

int main(int count, char** arguments) {
  if (count < 3) return 2;
  for (int left = std::atoi(arguments[1]); left > 0; --left) {
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, arguments[2], nullptr, nullptr, arguments + 2, environ) != 0) return 2;
    if (waitpid(child, &status, 0) != child || status != 0) return 1;
  }
}
