// What `-o` refuses to overwrite, and how it writes to links and streams.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/archive/file.h"
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;

class Output : public ArchiveTest {
 protected:
  /// Runs `script` in the test's folder, where `reweave` uses the test's archive.
  [[nodiscard]] Result shell(const std::string& script) const {
    return run_command({"sh", "-c", R"(reweave() { "$0" "$@"; }; )" + script, REWEAVE_BINARY},
                       {.environment = {{"REWEAVE_ARCHIVE", archive()}}, .directory = folder().path()});
  }

  /// Neither `pack` nor `export`, in any format, changes `name`.
  void expect_kept(const std::string& id, const std::string& name, std::string_view cause) const {
    SCOPED_TRACE(name);
    const std::string before = read_file(folder() / name);
    EXPECT_TRUE(refused(cli("pack", {"-o", name}), cause));
    for (const char* format : {"recording", "schedule", "html", "perfetto"}) {
      EXPECT_TRUE(refused(cli("export", {id, "--format", format, "-o", name}), cause)) << format;
    }
    EXPECT_TRUE(read_file(folder() / name) == before);
  }
};

TEST_F(Output, ExportKeepsItsSourceUnderEveryName) {
  recorder::write_recording_file(folder() / "bug.rwv", sample(1));
  const std::string before = read_file(folder() / "bug.rwv");
  fs::create_symlink("bug.rwv", folder() / "soft");
  fs::create_hard_link(folder() / "bug.rwv", folder() / "hard");
  for (const char* name : {"bug.rwv", "./bug.rwv", "soft", "hard"}) {
    EXPECT_TRUE(refused(cli("export", {"bug.rwv", "--format", "html", "-o", name}), "is an input")) << name;
  }
  EXPECT_TRUE(
      refused(shell("reweave export /dev/stdin --format html -o bug.rwv <bug.rwv"), "standard input"));
  EXPECT_TRUE(refused(shell("reweave export bug.rwv --format html -o - >>bug.rwv"), "is an input"));
  EXPECT_TRUE(refused(shell("reweave export bug.rwv -o /dev/fd/7 7<>bug.rwv"), "is an input"));
  EXPECT_TRUE(read_file(folder() / "bug.rwv") == before);
}

TEST_F(Output, ProgramsReadOnlyFilesAndTheArchiveAreKept) {
  const std::string id = fill(archive(), {sample(1)})[0].id;
  write_file(folder() / "tool", "#!/bin/sh\n");
  fs::permissions(folder() / "tool", fs::perms{0755});
  write_file(folder() / "golden", "precious");
  fs::permissions(folder() / "golden", fs::perms{0444});
  fs::create_symlink("golden", folder() / "link");
  fs::create_hard_link(data_file(), folder() / "backup");
  expect_kept(id, "tool", "is an executable");
  expect_kept(id, "golden", "is read-only");
  expect_kept(id, "link", "is read-only");
  expect_kept(id, "archive/data.mdb", "is an archive's own file");
  expect_kept(id, "backup", "is an input");
}

TEST_F(Output, FilesThatTheRecordingNamesAreKept) {
  fs::create_directory(folder() / "work");
  Recording recording = sample(2);
  recording.launch.directory = folder() / "work";
  recording.launch.command = {"sh", "-c", "./shop <script; true", "my orders", "--config=a=b c"};
  recording.run.trace.modules[0].path = folder() / "work/libshop.so";
  const std::string id = fill(archive(), {sample(1), recording})[1].id;
  for (const std::string name : {"script", "my orders", "a=b c", "libshop.so"}) {
    write_file(folder() / ("work/" + name), "precious");
    expect_kept(id, "work/" + name, "is an input");
  }
  // A file of the same name in another folder is not the program's.
  write_file(folder() / "script", "old");
  EXPECT_EQ(cli("export", {id, "-o", "script"}).exit_code, 0);
  EXPECT_EQ(recorder::read_recording_file(folder() / "script").id, id);
}

TEST_F(Output, ALogBehindADescriptorIsWrittenFromWhereItStands) {
  const std::string id = fill(archive(), {sample(1)})[0].id;
  const std::string command = "reweave export " + id + " --format schedule -o ";
  const std::string schedule = shell(command + "-").out;
  ASSERT_THAT(schedule, HasSubstr("reweave-schedule"));
  fs::create_symlink("/dev/stdout", folder() / "link");
  for (const char* name : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/7", "/proc/thread-self/fd/7", "link"}) {
    EXPECT_EQ(shell("{ echo before; " + command + name + "; echo after; } >log 7>&1").exit_code, 0);
    EXPECT_EQ(read_file(folder() / "log"), "before\n" + schedule + "after\n") << name;
  }
  EXPECT_EQ(shell("exec >log; echo before; " + command + "/proc/$$/fd/1; true").err, "");
  EXPECT_EQ(read_file(folder() / "log"), "before\n" + schedule);
  EXPECT_TRUE(refused(shell(command + "/dev/fd/7 7<log"), "Bad file descriptor"));
  EXPECT_EQ(read_file(folder() / "log"), "before\n" + schedule);
}

TEST_F(Output, ADescriptorThatWasNotInheritedIsRefused) {
  write_file(folder() / "own", "precious");
  const recorder::File own(folder() / "own", O_WRONLY);
  EXPECT_THAT([&] { recorder::write_file("/dev/fd/" + std::to_string(own.descriptor()), "new"); },
              ThrowsMessage<Error>(HasSubstr("Bad file descriptor")));
  EXPECT_EQ(read_file(folder() / "own"), "precious");
}

TEST_F(Output, TheFileBehindALinkIsReplacedWholeOrNotAtAll) {
  fill(archive(), samples(1, 3, 100'000));
  fs::create_directory(folder() / "sub");
  fs::create_symlink("../real.rwv", folder() / "sub/link");
  ASSERT_EQ(cli("pack", {"--before", "2024-05-01T00:00:02", "-o", "sub/link"})["recordings"], 1);
  fs::permissions(folder() / "real.rwv", fs::perms{0640});
  const std::string before = read_file(folder() / "real.rwv");
  const auto limit_files = [] {
    const rlimit size{150'000, 150'000};
    ::setrlimit(RLIMIT_FSIZE, &size);
  };
  EXPECT_TRUE(refused(cli("pack", {"-o", "sub/link"}, {.prepare = limit_files}), "File too large"));
  EXPECT_TRUE(read_file(folder() / "real.rwv") == before);

  EXPECT_EQ(cli("pack", {"-o", "sub/link"})["recordings"], 3);
  EXPECT_TRUE(fs::is_symlink(folder() / "sub/link"));
  EXPECT_GT(fs::file_size(folder() / "real.rwv"), 300'000);
  EXPECT_EQ(fs::status(folder() / "real.rwv").permissions(), fs::perms{0640});

  fs::create_symlink("loop", folder() / "loop");
  EXPECT_TRUE(refused(cli("pack", {"-o", "loop"}), "symbolic links"));
}

TEST_F(Output, AnEmptyPackReplacesNothingOfValue) {
  fill(archive(), {sample(1)});
  ASSERT_EQ(cli("pack", {"-o", "good.rwv"})["recordings"], 1);
  const std::string good = read_file(folder() / "good.rwv");
  EXPECT_TRUE(refused(cli("pack", {"--test", "typo", "-o", "good.rwv"}), "no recording matches"));
  EXPECT_TRUE(read_file(folder() / "good.rwv") == good);

  write_file(folder() / "blank", "");
  for (const char* name : {"new.rwv", "new.rwv", "blank"}) {
    EXPECT_EQ(cli("pack", {"--test", "typo", "-o", name})["recordings"], 0) << name;
  }
  EXPECT_EQ(shell("reweave pack --test typo -o - | cat").out, read_file(folder() / "new.rwv"));
}

TEST_F(Output, StreamsAreToldFromFiles) {
  ASSERT_EQ(::mkfifo((folder() / "fifo").c_str(), 0600), 0);
  write_file(folder() / "file", "");
  fs::create_symlink("file", folder() / "link");
  for (const std::string& name : Words{"-", "/dev/stdout", "/dev/fd/2", "/dev/null", folder() / "fifo"}) {
    EXPECT_TRUE(recorder::is_stream(name)) << name;
  }
  for (const char* name : {"file", "link", "missing"})
    EXPECT_FALSE(recorder::is_stream(folder() / name)) << name;
}

}  // namespace
}  // namespace reweave::test
