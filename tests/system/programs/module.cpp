// A module for dlopen, with a thread-local.
extern "C" int count_calls() {
  thread_local int calls = 10;
  return ++calls;
}
