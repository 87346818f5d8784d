// Uses the thread that a library's constructor has started.
#include <unistd.h>

#include <cstdio>

int ask_early_thread(int number);
long seconds_since_loading();
unsigned early_salt();

int main() {
  sleep(60);
  std::printf("answer %d after %ld s, salt %u\n", ask_early_thread(41), seconds_since_loading(),
              early_salt());
}
