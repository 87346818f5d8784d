// Scenarios for the steps at locked instructions, named by the first argument. With -DMOVED all of the code
// lies elsewhere, as after an unrelated change.
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef MOVED
__asm__(".text; .skip 4099, 0x90");
#endif

typedef void Routine(void);

static void* call(void* routine) {
  ((Routine*)routine)();
  return NULL;
}

static void run_both(Routine* first, Routine* second) {
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, call, first);
  pthread_create(&threads[1], NULL, call, second);
  pthread_join(threads[0], NULL);
  pthread_join(threads[1], NULL);
}

static atomic_int ready, payload, winners, owner;
static const char* argument;

// Only one thread makes a locked instruction, and the fault lies just after it.
static void publish_early(void) {
  ready = 1;  // too early
  atomic_store_explicit(&payload, 1, memory_order_release);
}
static void consume(void) { assert(!ready || payload); }
static void publish(void) { run_both(publish_early, consume); }

static void test_then_swap(void) {
  if (owner != 0) return;
  owner = 1;  // claims
  ++winners;
}
static void claim(void) {
  run_both(test_then_swap, test_then_swap);
  assert(winners == 1);
}

static void swap_once(void) {
  int nobody = 0;
  if (atomic_compare_exchange_strong(&owner, &nobody, 1)) ++winners;
}
static void claim_rightly(void) {
  run_both(swap_once, swap_once);
  assert(winners == 1);
}

static void add_around_fence(void) {
  const int seen = payload;
  if (strcmp(argument, "mfence") == 0) {
    __asm__ volatile("mfence" ::: "memory");
  } else {
    __asm__ volatile("lock orq $0, (%%rsp)" ::: "memory");
  }
  atomic_store_explicit(&payload, seen + 1, memory_order_relaxed);
}
static void fence(void) {
  run_both(add_around_fence, add_around_fence);
  assert(payload == 2);
}

static void add_under_spin_lock(void) {
  for (int round = 0; round < 3; ++round) {
    while (atomic_exchange(&owner, 1) != 0) {
    }
    const int seen = payload;
    payload = seen + 1;
    atomic_store_explicit(&owner, 0, memory_order_release);
  }
}
static void spin_lock(void) {
  run_both(add_under_spin_lock, add_under_spin_lock);
  assert(payload == 6);
}

__attribute__((noinline)) static void count_references(long turns) {
  atomic_int count = 1;
  for (long turn = 0; turn < turns; ++turn) {
    ++count;
    --count;
  }
  assert(count == 1);
}

static void count_then_add_twice(void) {
  count_references(5000);
  ++ready;
  ++payload;
}
static void look_between(void) { assert(ready == payload); }
static void private_counts(void) { run_both(count_then_add_twice, look_between); }

static void only_count(void) { count_references(5000); }
static void only_private_counts(void) {
  count_references(5000);
  run_both(only_count, only_count);
}

// It goes wrong only after more additions than most runs make steps of.
static sem_t nearly_done;
static void count_ahead_once(void) {
  for (int item = 1; item <= 100; ++item) {
    if (item == 90) sem_post(&nearly_done);
    if (item < 90) atomic_store_explicit(&payload, item, memory_order_release);
    ++ready;
    atomic_store_explicit(&payload, item, memory_order_release);
  }
}
static void compare_counts(void) {
  sem_wait(&nearly_done);
  assert(ready <= payload);
}
static void late_count(void) {
  sem_init(&nearly_done, 0, 0);
  run_both(count_ahead_once, compare_counts);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int balance;
static void deposit_in_two_parts(void) {
  ++owner;
  pthread_mutex_lock(&mutex);
  const int seen = balance;
  pthread_mutex_unlock(&mutex);
  ++owner;
#ifdef MOVED
  ++owner;
#endif
  pthread_mutex_lock(&mutex);
  balance = seen + 1;
  pthread_mutex_unlock(&mutex);
}
static void mutex_bug(void) {
  run_both(deposit_in_two_parts, deposit_in_two_parts);
  assert(balance == 2);
}

static void plugin(void) {
  dlclose(dlopen(argument, RTLD_NOW));
  void* library = dlopen(argument, RTLD_NOW);
  Routine* claim_in_plugin = (Routine*)dlsym(library, "claim_in_plugin");
  run_both(claim_in_plugin, claim_in_plugin);
  assert(*(int*)dlsym(library, "plugin_winners") == 1);
}

// Every form of operand, with values in all the places that a call would be free to overwrite.
static _Thread_local long own_count;
static long counts[4];
static void keep_state(void) {
  const long mark = (long)&own_count;
  long kept[7];
  long double wide = 0;
  unsigned char carry = 0;
  __asm__ volatile(
      "sub $256, %%rsp\n"
      "mov %[mark], -8(%%rsp); mov %[mark], -128(%%rsp); movq %[mark], %%xmm7; mov %[mark], %%r8\n"
      "mov %[mark], %%r11; fildq -8(%%rsp); mov $1, %%ecx; movq $0, 8(%%rsp); stc\n"
      "mov %[counts], %%rdx; lock incq (%%rdx); lock incq (%%rdx); lea (%%rdx), %%rdx; lock decq (%%rdx)\n"
      "lock incl (%%rdx); lea (%%rdx), %%rdx; lock decl (%%rdx); mov %%rdx, %%rdx\n"
      "lock incq 8(%[counts], %%rcx, 8)\n"
      "lock incq counts+24(%%rip)\n"
      "lock incq %%fs:own_count@tpoff\n"
      "lock incq 8(%%rsp)\n"
      "jc 1f; lock; 1: incq 8(%[counts])\n"
      "setc %%al\n"
      "mov -8(%%rsp), %%rcx; mov %%rcx, (%[kept]); mov -128(%%rsp), %%rcx; mov %%rcx, 8(%[kept])\n"
      "movq %%xmm7, 16(%[kept]); mov %%r8, 24(%[kept]); mov %%r11, 32(%[kept])\n"
      "mov 8(%%rsp), %%rcx; mov %%rcx, 40(%[kept]); fstpt (%[wide])\n"
      "add $256, %%rsp"
      : "=&a"(carry)
      : [mark] "r"(mark), [counts] "r"(counts), [kept] "r"(kept), [wide] "r"(&wide)
      : "rcx", "rdx", "r8", "r11", "xmm7", "st", "memory");
  for (int index = 0; index < 5; ++index) assert(kept[index] == mark);
  assert(kept[5] == 1 && carry == 1 && wide == mark && own_count == 1);
}
static void registers(void) {
  run_both(keep_state, keep_state);
  for (int index = 0; index < 4; ++index) assert(counts[index] == 2);
}

// The bytes of `lock xadd %eax, (%rdi)` as a constant, as a table within a function, and between functions.
uint32_t in_constant(void), in_function(void), in_function_with_tail_call(void);
extern const uint32_t between_functions;
__asm__(
    ".text\n"
    "in_constant: .cfi_startproc; mov $0x07c10ff0, %eax; ret; .cfi_endproc\n"
    "between_functions: .long 0x07c10ff0\n"
    "in_function: .cfi_startproc; jmp 2f; 1: .long 0x07c10ff0; 2: mov 1b(%rip), %eax; ret; .cfi_endproc\n"
    "in_function_with_tail_call: .cfi_startproc; mov 1f(%rip), %eax; jmp 2f; 1: .long 0x07c10ff0; "
    ".cfi_endproc\n"
    "2: ret\n");
static void read_data(void) {
  assert(in_constant() == 0x07c10ff0 && in_function() == 0x07c10ff0);
  assert(in_function_with_tail_call() == 0x07c10ff0 && between_functions == 0x07c10ff0);
}
static void data(void) { run_both(read_data, read_data); }

static atomic_int* volatile page;
static void touch_page(void) {
  ++*page;  // faults
}
static void fault(void) { run_both(touch_page, swap_once); }

static void open_page(int signal) {
  (void)signal;
  volatile char frame[256];
  memset((char*)frame, 7, sizeof frame);
  sched_yield();
  for (size_t index = 0; index < sizeof frame; ++index) assert(frame[index] == 7);
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
}
static void swap_often(void) {
  for (int turn = 0; turn < 5; ++turn)
    __asm__ volatile("xchg %0, (%1)" : "+a"((int){turn}) : "b"(&owner) : "memory");
}
static void handled_fault(void) {
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, open_page);
  run_both(touch_page, swap_often);
  assert(*page == 1);
}

static void fork_and_swap(void) {
  const pid_t child = fork();
  if (child == 0) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    swap_often();
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  assert(status == 0);
}
static void forked(void) { run_both(fork_and_swap, swap_often); }

int main(int count, char** words) {
#define SCENARIO(name) {#name, name}
  static const struct {
    const char* name;
    Routine* routine;
  } kScenarios[] = {SCENARIO(publish),    SCENARIO(claim),         SCENARIO(claim_rightly),
                    SCENARIO(fence),      SCENARIO(spin_lock),     SCENARIO(private_counts),
                    SCENARIO(late_count), SCENARIO(mutex_bug),     SCENARIO(only_private_counts),
                    SCENARIO(plugin),     SCENARIO(registers),     SCENARIO(data),
                    SCENARIO(fault),      SCENARIO(handled_fault), SCENARIO(forked)};
  argument = count > 2 ? words[2] : "";
  for (size_t index = 0; count > 1 && index < sizeof kScenarios / sizeof *kScenarios; ++index) {
    if (strcmp(words[1], kScenarios[index].name) != 0) continue;
    kScenarios[index].routine();
    return 0;
  }
  return 2;
}
