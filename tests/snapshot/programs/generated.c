// generated SEED DESCRIPTOR: a program drawn from SEED, which changes its memory and its process in many ways
// before and after its first thread starts. What it does also depends on the schedule. It ends by writing a
// hash of all that it can see to DESCRIPTOR's file, so any trace of an earlier run shows there.
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { kPage = 4096, kSlots = 6, kStaticPages = 48, kMappedPages = 8, kMostThreads = 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t state;     // Decides the next action. Each task stirs in its number.
static uint64_t digest;    // Of all that the run has seen.
static uint64_t allowed;   // A bit for each kind of action that this program has.
static uint64_t* reports;  // Their number, and then the hashes.
static int has_threads;
static int own_file = -1;
static char* heap_start;
static char zeros[kStaticPages * kPage];
static const char kConstants[kPage] __attribute__((aligned(kPage))) = "constants";
static char filled[3 * kPage] = {1, [kPage] = 2, [2 * kPage] = 3};
static char* volatile constants = (char*)kConstants;
static __thread uint64_t per_thread = 7;
static char* blocks[kSlots];
static size_t block_sizes[kSlots];
static char* mappings[kSlots];

static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 29;
}

static uint64_t below(uint64_t limit) { return ((state = mix(state, 1)) >> 8) % limit; }

static void see(uint64_t value) { digest = mix(digest, value); }

__attribute__((no_sanitize("thread"))) static void see_bytes(const char* bytes, size_t size) {
  uint64_t hash = (uintptr_t)bytes;
  for (size_t at = 0; at + 8 <= size; at += 8) hash = mix(hash, *(const uint64_t*)(bytes + at));
  see(hash);
}

static void change(char* bytes, size_t size) {
  if (bytes != NULL) bytes[below(size)] += (char)(1 + below(200));
}

static void* map(void* place, int flags) {
  return mmap(place, kMappedPages * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
              0);
}

static void on_signal(int signal) { see((uint64_t)signal); }

static void use_stack(uint64_t depth) {
  volatile char frame[2 * kPage];
  frame[0] = frame[kPage] = (char)depth;
  if (depth != 0) use_stack(depth - 1);
  see((uintptr_t)frame);
}

static void act_on_memory(uint64_t kind) {
  const uint64_t slot = below(kSlots);
  switch (kind) {
    case 0:
      return change(zeros, sizeof zeros), change(filled, sizeof filled);
    case 1:  // The middling blocks move the end of the heap both ways, and the large ones are mapped.
      free(blocks[slot]);
      block_sizes[slot] = (size_t[]){40, 3000, 100000, 140000}[below(4)];
      blocks[slot] = calloc(1, block_sizes[slot]);
      return change(blocks[slot], block_sizes[slot]);
    case 2:
      free(blocks[slot]);
      blocks[slot] = NULL;
      return;
    case 3:
      return change(blocks[slot], block_sizes[slot]), change(mappings[slot], kMappedPages * kPage);
    case 4:
      if (mappings[slot] != NULL) munmap(mappings[slot], kMappedPages * kPage);
      mappings[slot] = below(3) != 0 ? map(NULL, 0) : NULL;
      return change(mappings[slot], kMappedPages * kPage);
    case 5:
      if (mappings[slot] != NULL) madvise(mappings[slot] + below(4) * kPage, 3 * kPage, MADV_DONTNEED);
      return;
    case 6:
      if (mappings[slot] != NULL) map(mappings[slot], MAP_FIXED);
      return;
    case 7:  // A call that fails must leave the pages where they are.
      if (mappings[slot] != NULL)
        see((uintptr_t)mmap(mappings[slot], kPage, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0));
      return;
    case 8:
      mprotect(constants, kPage, PROT_READ | PROT_WRITE);
      change(constants, kPage);
      mprotect(constants, kPage, PROT_READ);
      if (mappings[slot] == NULL) return;
      mprotect(mappings[slot], kPage, PROT_READ);
      see_bytes(mappings[slot], kPage);
      mappings[slot] = NULL;
      return;
    default:
      see(per_thread++);
      return use_stack(below(40));
  }
}

static void act_on_process(uint64_t kind) {
  char text[4096];
  int ends[2];
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = below(2) != 0 ? SA_RESETHAND : 0};
  switch (kind) {
    case 0:  // The kernel writes the page.
      return see((uint64_t)read(own_file, zeros + below(kStaticPages) * kPage, 24));
    case 1:
      close(own_file);
      own_file = open("/proc/self/exe", O_RDONLY);
      return see((uint64_t)own_file);
    case 2:
      snprintf(text, sizeof text, "%s/%d", getenv("TMPDIR"), (int)below(3));
      return see((uint64_t)open(text, O_CREAT | O_EXCL | O_WRONLY, 0600));
    case 3:
      return see((uint64_t)pipe(ends)), see((uint64_t)ends[0]);
    case 4:
      sigaction(SIGUSR1, &action, &action);
      return see((uintptr_t)action.sa_handler);
    case 5:
      sigaction(SIGUSR1, NULL, &action);
      if (action.sa_handler == on_signal) raise(SIGUSR1);
      return;
    case 6:
      see((uint64_t)fegetround());
      fesetround(below(2) != 0 ? FE_UPWARD : FE_DOWNWARD);
      return see(umask((mode_t)below(8)));
    case 7:
      see(strcmp(getcwd(text, sizeof text), "/") == 0);
      return see((uint64_t)chdir("/"));
    case 8:
      see((uint64_t)write(STDOUT_FILENO, "text\n", 5));
      return see((uint64_t)lseek(STDOUT_FILENO, 0, SEEK_END));
    case 9:
      see((uint64_t)fcntl(STDERR_FILENO, F_GETFL));
      return see((uint64_t)dup2(own_file, STDERR_FILENO));
    case 10:
      return see(read(STDIN_FILENO, text, 1) == 1 ? (uint64_t)text[0] : 0);
    default:
      return see((uint64_t)getrandom(ends, sizeof ends, 0)), see((uint64_t)ends[0] + (uint64_t)time(NULL));
  }
}

static void act(uint64_t task) {
  enum { kMemoryKinds = 10, kKinds = 22 };
  pthread_mutex_lock(&mutex);
  state = mix(state, task);
  uint64_t kind = 0;
  do kind = below(kKinds);
  while ((allowed >> kind & 1) == 0);
  // A file or a pipe would bring the snapshot forward, so most set-ups do without.
  if (kind < kMemoryKinds) {
    act_on_memory(kind);
  } else if (has_threads || below(4) == 0) {
    act_on_process(kind - kMemoryKinds);
  }
  pthread_mutex_unlock(&mutex);
}

static void report(void) {
  see_bytes(zeros, sizeof zeros);
  see_bytes(filled, sizeof filled);
  see_bytes(constants, kPage);
  see_bytes(heap_start, (size_t)((char*)sbrk(0) - heap_start));
  for (int slot = 0; slot < kSlots; ++slot) {
    if (blocks[slot] != NULL) see_bytes(blocks[slot], block_sizes[slot]);
    if (mappings[slot] != NULL) see_bytes(mappings[slot], kMappedPages * kPage);
  }
  see((uintptr_t)map(NULL, 0));
  see((uint64_t)dup(STDOUT_FILENO));
  reports[++reports[0] % (kPage / 8)] = digest;
}

static void* work(void* number) {
  for (int turn = 0; turn < 4; ++turn) act((uintptr_t)number);
  return NULL;
}

static void* end_program(void* unused) {
  report();
  exit(unused != NULL);
}

/// This runs before the program is stopped, so all its runs share the memory, and reweave does not see them
/// do it.
static void map_reports(int count, char** words) {
  if (count == 3) reports = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(words[2]), 0);
}

__attribute__((used, section(".preinit_array"))) static void (*const kEarly)(int, char**) = map_reports;

int main(int count, char** words) {
  if (count != 3) return 2;
  const uint64_t seed = strtoull(words[1], NULL, 10);
  state = mix(seed, seed + 1);
  allowed = 1 | below(1 << 22) | below(1 << 22);
  heap_start = malloc(20 * kPage);  // No free block is so large, so it starts the new part of the heap.
  own_file = open("/proc/self/exe", O_RDONLY);
  // A set-up of this size gets a late snapshot.
  const size_t fixture_bytes = seed % 2 != 0 ? 1100 * kPage : 1;
  char* const fixture = memset(malloc(fixture_bytes), 1, fixture_bytes);
  for (int turn = 0; turn < 24; ++turn) act(0);

  has_threads = 1;
  pthread_t threads[kMostThreads];
  const uintptr_t wanted = seed % 5 == 0 ? kMostThreads : 3;
  for (uintptr_t index = 0; index < wanted; ++index)
    pthread_create(&threads[index], NULL, work, (void*)index + 1);
  work(NULL);
  for (uintptr_t index = 0; index < wanted; ++index) pthread_join(threads[index], NULL);
  for (size_t at = 0; at < fixture_bytes; at += 64 * kPage) see((uint64_t)fixture[at]++);
  free(fixture);
  if (below(3) == 0) {
    pthread_create(&threads[0], NULL, end_program, NULL);
    pthread_join(threads[0], NULL);
  }
  report();
  return 0;
}
