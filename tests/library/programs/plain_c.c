// Uses the C interface from C, with no C++ header and no C++ runtime of its own.
#include <reweave/detail/abi.h>
#include <stdio.h>

static const reweave_location kHere = {__FILE__, 1};
static const reweave_string kEmpty = {NULL, 0};
static const reweave_string kName = {"from C", 6};

static void require(const reweave_error* error) {
  if (error != NULL) reweave_fail_run(error->message);
}

static void set_up(void* self) { (void)self; }

/// Passes a value through a channel, and then closes the channel twice.
static void body(void* self) {
  (void)self;
  reweave_channel* channel = NULL;
  require(reweave_channel_create(1, NULL, kName, kHere, &channel));
  reweave_case send = {.channel = channel, .value = 42, .sends = true};
  reweave_case receive = {.channel = channel};
  require(reweave_transfer(&send));
  require(reweave_transfer(&receive));
  if (receive.value != 42) reweave_fail(kEmpty, kHere);
  require(reweave_channel_close(channel));
  require(reweave_channel_close(channel));
}

int main(void) {
  const reweave_error* error = reweave_wait();
  printf("%.*s\n", (int)error->message.size, error->message.data);
  reweave_error_free(error);

  const reweave_test test = {.set_up = set_up, .body = body};
  const reweave_options options = {.runs = 1, .jobs = 1, .hang_timeout = 30000000000, .max_steps = 1000};
  const reweave_result* result = NULL;
  require(reweave_explore(&test, &options, kHere, &result));
  const reweave_string verdict = reweave_verdict_name(result->verdict);
  printf("%.*s: %.*s\n", (int)verdict.size, verdict.data, (int)result->message.size, result->message.data);
  reweave_result_free(result);
  return 0;
}
