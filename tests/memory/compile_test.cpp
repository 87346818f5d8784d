#include "tests/memory/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

constexpr const char* kMain = R"(
#include <pthread.h>
void* work(void*);
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
  work(0);
  return pthread_join(thread, 0);
})";

constexpr const char* kRacyWork = R"(
int count;
void* work(void* unused) {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  ++count;
  return unused;
})";

/// The parameter is the C compiler.
class Compile : public InstrumentedTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Compile() {
    write_file(folder() / "main.c", kMain);
    write_file(folder() / "work.c", kRacyWork);
  }

  static Words cc(Words arguments) {
    arguments.insert(arguments.begin(), {REWEAVE_BINARY, "cc", GetParam(), "-Wall", "-Werror"});
    return arguments;
  }

  void expect_race(const std::string& name) const {
    EXPECT_EQ(run_command({folder() / name}).exit_code, 0);
    const Result found = run({folder() / name}, {"--no-shrink"});
    EXPECT_EQ(found["verdict"], "race") << found;
  }
};

INSTANTIATE_TEST_SUITE_P(Compilers, Compile, ::testing::Values("gcc", "clang"),
                         [](const auto& compiler) { return compiler.param; });

TEST_P(Compile, InSeparateStepsThroughResponseFiles) {
  write_file(folder() / "outer", "-O2 @inner\r\n");
  write_file(folder() / "inner", "\"-c\" work.c -o 'my work.o'");
  build(cc({"@outer"}));
  write_file(folder() / "link", "main.c my\\ work.o -o program -pthread");
  build(cc({"@link"}));
  expect_race("program");
}

TEST_P(Compile, ASharedLibraryForAPlainProgram) {
  build(cc({"-shared", "-fPIC", "-Wl,-z,defs", "-x", "c", "work.c", "-o", "libwork.so"}));
  build({GetParam(), "main.c", folder() / "libwork.so", "-o", "program", "-pthread"});
  expect_race("program");
}

TEST_P(Compile, ALibraryThatIsLoadedInTheMiddleOfARun) {
  build(cc({"-shared", "-fPIC", "work.c", "-o", "libwork.so"}));
  write_file(folder() / "load.c", R"(
    #include <dlfcn.h>
    void* work(void* unused) {
      return ((void* (*)(void*))dlsym(dlopen("./libwork.so", RTLD_NOW), "work"))(unused);
    })");
  build({GetParam(), "main.c", "load.c", "-o", "program", "-pthread"});
  EXPECT_EQ(run({"./program"}, {"--no-shrink"})["verdict"], "race");
}

TEST_P(Compile, APlainLibraryMayCountReferences) {
  write_file(folder() / "later.c", R"(
    #include <pthread.h>
    static int* count;
    static void* run(void* callback) {
      ((void (*)(void))callback)();
      __atomic_fetch_sub(count, 1, __ATOMIC_ACQ_REL);
      return 0;
    }
    void call_later(int* references, void (*callback)(void)) {
      __atomic_fetch_add(count = references, 1, __ATOMIC_RELAXED);
      pthread_t thread;
      pthread_create(&thread, 0, run, callback);
    })");
  write_file(folder() / "owner.c", R"(
    #include <unistd.h>
    void call_later(int*, void (*)(void));
    int references = 1, data;
    static void use(void) { ++data; }
    int main(int count, char** arguments) {
      call_later(&references, use);
      sleep(1);
      if (count > 1 || __atomic_fetch_sub(&references, 1, __ATOMIC_ACQ_REL) == 1) data = 0;
    })");
  build({GetParam(), "-shared", "-fPIC", "later.c", "-o", "liblater.so"});
  build(cc({"owner.c", folder() / "liblater.so", "-o", "program", "-pthread"}));
  EXPECT_EQ(run({"./program"}, {"--runs", "5"})["verdict"], "pass");
  EXPECT_EQ(run({"./program", "uncounted"}, {"--no-shrink"})["verdict"], "race");
}

TEST_P(Compile, WithLinkTimeOptimisationAndTheUsersOwnFlag) {
  build(cc({"-O2", "-flto", "-fsanitize=thread", "-c", "main.c", "work.c"}));
  build(cc({"-O2", "-flto", "main.o", "work.o", "-o", "program", "-pthread"}));
  expect_race("program");
}

TEST_P(Compile, CommandsThatLinkNothing) {
  write_file(folder() / "header.h", "int declared(void);\n");
  build(cc({"--version"}));
  build(cc({"header.h"}));
  build(cc({"-MM", "work.c"}));
  write_file(folder() / "broken.c", "int broken(");
  EXPECT_EQ(run_command(cc({"-c", folder() / "broken.c"})).exit_code, 1);
}

TEST_P(Compile, PlainObjectsStayPlain) {
  build({GetParam(), "-c", "main.c", "work.c"});
  build(cc({"main.o", "work.o", "-o", "program", "-pthread"}));
  const Result result = run({"./program"}, {"--runs", "5"});
  EXPECT_EQ(result["verdict"], "pass");
  EXPECT_EQ(result["level"], "plain");
}

TEST_P(Compile, AsCMakesLauncher) {
  write_file(folder() / "CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.22)
    project(sample C)
    add_library(work SHARED work.c)
    add_executable(program main.c)
    target_link_libraries(program work))");
  const std::string launcher = REWEAVE_BINARY ";cc";
  build({"cmake", "-B", "build", "-DCMAKE_C_COMPILER=" + GetParam(),
         "-DCMAKE_C_COMPILER_LAUNCHER=" + launcher, "-DCMAKE_C_LINKER_LAUNCHER=" + launcher});
  build({"cmake", "--build", "build"});
  expect_race("build/program");
}

TEST_P(Compile, ThreadSanitizersRuntimeIsRefused) {
  build({GetParam(), "-w", "-fsanitize=thread", "main.c", "work.c", "-o", "program", "-pthread"});
  const Result result = run({"./program"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("reweave cc"));
}

TEST_P(Compile, ASanitizersReportIsAFailure) {
  write_file(folder() / "faults.c", R"(
    #include <limits.h>
    #include <pthread.h>
    #include <stdlib.h>
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int turn;
    static int* block;
    static int take_turn(void) {
      pthread_mutex_lock(&mutex);
      const int own = turn++;
      pthread_mutex_unlock(&mutex);
      return own;
    }
    static void* work(void* fault) {
      if (take_turn() != 0) return 0;
      if (*(char*)fault == 'f') free(block);  // frees
      if (*(char*)fault == 'o') *block = INT_MAX;
      return 0;
    }
    int main(int count, char** arguments) {
      block = calloc(1, sizeof *block);  // allocates
      pthread_t threads[6];
      for (int at = 0; at < 6; ++at) pthread_create(&threads[at], 0, work, arguments[1]);
      take_turn();
      for (int at = 0; at < 6; ++at) pthread_join(threads[at], 0);
      *block += count;  // uses
      return getenv("ASAN_OPTIONS") != 0;
    })");
  build({GetParam(), "-g", "-fsanitize=address,undefined", "faults.c", "-o", "program", "-pthread"});
  const Result passed = run({"./program", "none"}, {"--runs", "10"});
  EXPECT_EQ(passed["verdict"], "pass") << passed;

  const Result freed = run({"./program", "free"}, {"--no-shrink"});
  ASSERT_EQ(freed["verdict"], "failure") << freed;
  EXPECT_THAT(finding(freed, "AddressSanitizer: heap-use-after-free"), HasSubstr("// uses"));
  EXPECT_THAT(finding(freed, "The block was freed"), HasSubstr("// frees"));
  EXPECT_THAT(finding(freed, "The block was allocated"), HasSubstr("// allocates"));
  expect_replay(freed);

  build({GetParam(), "-g", "-fsanitize=undefined", "faults.c", "-o", "undefined", "-pthread"});
  for (const char* name : {"./program", "./undefined"}) {
    const Result overflow = run({name, "overflow"}, {"--no-shrink"});
    ASSERT_EQ(overflow["verdict"], "failure") << overflow;
    EXPECT_THAT(finding(overflow, "UndefinedBehaviorSanitizer: signed integer overflow"),
                HasSubstr("// uses"));
    expect_replay(overflow);
  }
}

using WrongCompile = InstrumentedTest;

TEST_F(WrongCompile, IsRefusedWithItsCause) {
  write_file(folder() / "loop", "@loop");
  const std::vector<std::pair<Words, std::string>> calls{
      {{}, "name the compiler"},
      {{"-O2", "a.c"}, "name the compiler"},
      {{"no-such-compiler", "a.c"}, "cannot run the compiler no-such-compiler"},
      {{"gcc", "-fsanitize=undefined,address", "a.c"}, "-fsanitize=address cannot be combined"},
      {{"gcc", "-static", "a.c"}, "without -static"},
      {{"gcc", "@loop"}, "names itself"}};
  for (auto [command, message] : calls) {
    command.insert(command.begin(), {REWEAVE_BINARY, "cc"});
    const Result result = run_command(command, {.directory = folder().path()});
    EXPECT_EQ(result.exit_code, 2) << message;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

using StringsBeforeCpp20 = InstrumentedTest;

/// The characters are copied inside libstdc++.so, and neither task changes the size.
TEST_F(StringsBeforeCpp20, RaceInTheLibrarysCode) {
  write_file(folder() / "main.c", kMain);
  write_file(folder() / "work.cpp", R"(
    #include <string>
    std::string text(40, 'x');
    void* work(void* unused) {
      text.replace(0, 3, "abc", 3);  // replaces
      return unused;
    })");
  build({REWEAVE_BINARY, "cc", "g++", "-std=c++17", "-g", "main.c", "work.cpp", "-o", "program", "-pthread"});
  EXPECT_THAT(finding(run({"./program"}, {"--no-shrink"}), "data race"), HasSubstr("// replaces"));
}

}  // namespace
}  // namespace reweave::test
