// The C interface of libreweave.so, over which the other headers build the C++ library. It is not for users.
//
// The program and the engine may have different C++ runtimes, so only C types cross this interface:
//
// - Whichever side allocated something frees it. The engine copies a string that it needs after a call.
// - No function here throws. One that can fail returns an error, or null if all went well, and gives its
//   results through its last parameters.
// - The engine catches none of the program's exceptions. One that escapes a task finds no handler, so the
//   program's own runtime calls std::terminate where it was thrown.
// - A trace places a step at the return address of the call that made it. So the C++ functions that make
//   these calls are always inlined into the user's code.
//
// Durations are nanoseconds, and times are nanoseconds on CLOCK_MONOTONIC. INT64_MAX means never.
#pragma once

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REWEAVE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// Borrowed, and not terminated by a null character.
typedef struct reweave_string {
  const char* data;
  size_t size;
} reweave_string;

/// A place in the program's source. The engine keeps the pointer `file`.
typedef struct reweave_location {
  const char* file;
  int line;
} reweave_location;

// Errors.

typedef enum reweave_error_kind {
  reweave_error_usage,         ///< The call broke a rule of the library.
  reweave_error_check_failed,  ///< See reweave_fail.
  reweave_error_no_memory,
  reweave_error_system,
} reweave_error_kind;

typedef struct reweave_error {
  reweave_error_kind kind;
  int number;  ///< The errno of a system error.
  reweave_string message;
} reweave_error;

REWEAVE_API void reweave_error_free(const reweave_error* error);

// Tasks.

/// A function of the program's, which embeds this structure in whatever else the function needs. A call that
/// is given a job owns it, even if the call fails, and calls `destroy` once.
typedef struct reweave_job {
  void (*run)(struct reweave_job* self);
  void (*destroy)(struct reweave_job* self);
} reweave_job;

REWEAVE_API bool reweave_in_bubble(void);
REWEAVE_API const reweave_error* reweave_spawn(reweave_job* job);
REWEAVE_API const reweave_error* reweave_wait(void);
REWEAVE_API const reweave_error* reweave_advance(int64_t duration);
REWEAVE_API const reweave_error* reweave_add_cleanup(reweave_job* job);

/// Reports a failed check. In a bubble it ends the run, and outside it returns an error.
REWEAVE_API const reweave_error* reweave_fail(reweave_string message, reweave_location where);
/// Ends the run with the verdict `failure`. On a thread outside the bubble it prints the message and aborts.
REWEAVE_API __attribute__((noreturn)) void reweave_fail_run(reweave_string message);
/// In a bubble, adds to the result's remarks.
REWEAVE_API void reweave_remark(reweave_string text);

/// A step that gives a larger number than all before it in the run. It orders no memory access.
REWEAVE_API const reweave_error* reweave_next_timestamp(uint64_t* timestamp);

/// The job that cancels the body's context: null until one has been set, and once the body has returned.
REWEAVE_API const reweave_error* reweave_body_context_find(reweave_job** canceller);
/// For a task. Returns whether it took `canceller`, which it does unless there is one already or the body
/// has returned. Otherwise the caller still owns it.
REWEAVE_API bool reweave_body_context_set(reweave_job* canceller);

// Wait groups.

/// The program provides the memory, sets `made` and zeroes the rest, which only the engine then touches.
typedef struct reweave_wait_group {
  reweave_location made;
  int64_t count;
  uint32_t home;        ///< The run that raised the count, or 0 for the outside.
  uint32_t rounds;      ///< How often a count that was raised outside has come back to zero.
  uint32_t object_run;  ///< The run that `object` belongs to.
  void* object;         ///< What stands for the group in that run's trace.
} reweave_wait_group;

REWEAVE_API const reweave_error* reweave_wait_group_add(reweave_wait_group* group, int64_t change);
REWEAVE_API const reweave_error* reweave_wait_group_wait(reweave_wait_group* group);
REWEAVE_API const reweave_error* reweave_wait_group_spawn(reweave_wait_group* group, reweave_job* job);

// Channels. They carry one word for each value, so none of the user's code (a move constructor that takes a
// lock, say) runs in the middle of an operation. A null channel is nil.

typedef struct reweave_channel reweave_channel;

/// One send or receive.
typedef struct reweave_case {
  reweave_channel* channel;
  uint64_t value;
  bool sends;
  bool closed;  ///< Set by a receive that got no value.
} reweave_case;

#define REWEAVE_NO_CASE SIZE_MAX

/// A new channel has one reference. `drop` disposes of a value that was never received, and may be null.
REWEAVE_API const reweave_error* reweave_channel_create(size_t capacity, void (*drop)(uint64_t value),
                                                        reweave_string name, reweave_location made,
                                                        reweave_channel** channel);
REWEAVE_API void reweave_channel_retain(reweave_channel* channel);
/// `channel` must not be nil.
REWEAVE_API void reweave_channel_release(reweave_channel* channel);
REWEAVE_API const reweave_error* reweave_channel_close(reweave_channel* channel);
REWEAVE_API size_t reweave_channel_size(reweave_channel* channel);
REWEAVE_API size_t reweave_channel_capacity(const reweave_channel* channel);

/// Carries out one case, waiting for as long as it takes.
REWEAVE_API const reweave_error* reweave_transfer(reweave_case* only);
/// Carries out one of the cases and gives its index, or REWEAVE_NO_CASE if none is ready and `blocks` is
/// false.
REWEAVE_API const reweave_error* reweave_select(reweave_case* cases, size_t count, bool blocks,
                                                size_t* taken);

/// The step in which a context's end is decided. `done` is the channel that the context then closes.
REWEAVE_API const reweave_error* reweave_context_announce_end(reweave_channel* done);

// Timers and tickers are channels whose values are times. `was_pending` says whether there was still
// something to deliver.

REWEAVE_API const reweave_error* reweave_timer_create(int64_t delay, bool repeats, reweave_location made,
                                                      reweave_channel** timer);
REWEAVE_API const reweave_error* reweave_timer_reset(reweave_channel* timer, int64_t delay,
                                                     bool* was_pending);
REWEAVE_API const reweave_error* reweave_timer_stop(reweave_channel* timer, bool* was_pending);

/// A timer that runs a job. Releasing it does not stop it.
typedef struct reweave_callback reweave_callback;

/// A callback that is not `resettable` destroys its job as soon as that has run or never will, so the job may
/// own the callback. Any other keeps its job until it has been released too.
REWEAVE_API const reweave_error* reweave_callback_create(int64_t delay, reweave_job* job, bool resettable,
                                                         reweave_location made, reweave_callback** callback);
REWEAVE_API void reweave_callback_release(reweave_callback* callback);
REWEAVE_API const reweave_error* reweave_callback_reset(reweave_callback* callback, int64_t delay,
                                                        bool* was_pending);
REWEAVE_API const reweave_error* reweave_callback_stop(reweave_callback* callback, bool* was_pending);

// Connections.

/// One direction of a connection. Releasing it does not disturb a call that is under way.
typedef struct reweave_stream reweave_stream;

typedef struct reweave_io_result {
  size_t bytes;
  uint8_t status;  ///< A reweave::IoStatus.
} reweave_io_result;

REWEAVE_API const reweave_error* reweave_stream_create(size_t capacity, reweave_location made,
                                                       reweave_stream** stream);
REWEAVE_API void reweave_stream_release(reweave_stream* stream);
REWEAVE_API const reweave_error* reweave_stream_read(reweave_stream* stream, char* buffer, size_t size,
                                                     reweave_io_result* result);
REWEAVE_API const reweave_error* reweave_stream_write(reweave_stream* stream, reweave_string bytes,
                                                      reweave_io_result* result);

/// These two act on the reading end of `in`, and then on the writing end of `out`. Either may be null.
REWEAVE_API const reweave_error* reweave_streams_close(reweave_stream* in, reweave_stream* out);
REWEAVE_API const reweave_error* reweave_streams_set_deadline(reweave_stream* in, reweave_stream* out,
                                                              int64_t deadline);

// The inputs of properties.

/// A generator, whose values form a tree of shrinks. A string that it returns lasts until its next call.
typedef struct reweave_generator {
  void* self;
  /// Goes to the root of the tree.
  void (*start)(void* self, uint64_t seed, int size);
  /// Goes down to the `index`-th shrink, or returns false if there is none.
  bool (*descend)(void* self, uint32_t index);
  /// Makes the value of the present node. Returns an empty string, or why there is no value.
  reweave_string (*make)(void* self);
  reweave_string (*show)(void* self);
} reweave_generator;

/// For the root task: has `generator` make this run's input, outside the schedule, and records which it was.
/// Returns false if there is no such input, so that the run has nothing to do.
REWEAVE_API bool reweave_input_draw(const reweave_generator* generator);
/// For the root task: says whether the body accepted its input or discarded it. Ends a campaign that accepts
/// none.
REWEAVE_API void reweave_input_report(bool accepted);

// Campaigns.

typedef struct reweave_test {
  void* self;
  void (*set_up)(void* self);  ///< Called once in each worker, outside the bubble.
  void (*body)(void* self);    ///< The root task of each run.
  bool generates_input;
  bool* break_on_failure;  ///< GoogleTest's flag of that name, or null.
} reweave_test;

/// reweave::Options. The enumerations have the numbers of verdict.h, and a null pointer is an empty optional.
typedef struct reweave_options {
  uint64_t runs;
  const uint64_t* seed;
  size_t jobs;
  uint8_t strategy;
  uint8_t clock;
  uint8_t races;
  int64_t hang_timeout;
  reweave_string archive;
  reweave_string name;
  const int64_t* time;
  uint64_t max_steps;
  const uint32_t* max_preemptions;
  const uint32_t* max_spurious_wakeups;
  const uint32_t* max_late_timers;
  bool shrink;
  bool history;
  bool keep_going;
  bool record_all;
  bool isolate;
  int64_t max_late;
  reweave_string with;
  reweave_string without;
  uint8_t memory;
} reweave_options;

/// reweave::Result. Its strings last until it is freed.
typedef struct reweave_result {
  uint8_t verdict;
  uint64_t runs;
  reweave_string id;
  reweave_string report;
  reweave_string message;
  reweave_string input;
  const reweave_string* remarks;
  size_t remark_count;
  uint64_t seed;
  uint64_t steps;
  uint64_t preemptions;
  uint64_t tasks;
  uint64_t trace_hash;
  bool exhausted;
  bool reproducible;
} reweave_result;

/// Forks, so the caller first flushes whatever it buffers outside C's streams. A program that imports this
/// function is known to use the library.
REWEAVE_API const reweave_error* reweave_explore(const reweave_test* test, const reweave_options* options,
                                                 reweave_location where, const reweave_result** result);
REWEAVE_API void reweave_result_free(const reweave_result* result);

/// The string is static.
REWEAVE_API reweave_string reweave_verdict_name(uint8_t verdict);

/// Says which test of a framework is running, or with an empty name that none is. `argument` makes the
/// program run that test alone. Each worker calls `prepare_worker`, unless it is null, before the set-up.
REWEAVE_API const reweave_error* reweave_enter_test(reweave_string name, reweave_string argument,
                                                    void (*prepare_worker)(void));

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming)
