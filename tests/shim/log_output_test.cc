// The log goes to the job's stderr, and never into a file that merely has stderr's number.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

using LogOutput = JobTest;

int create(const char* name) { return open(name, O_WRONLY | O_CREAT, 0600); }

// Copies what has arrived at `source` into the file "received".
void save_input(int source) {
  std::string text(1 << 16, '\0');
  fcntl(source, F_SETFL, O_NONBLOCK);
  const ssize_t length = std::max<ssize_t>(read(source, text.data(), text.size()), 0);
  write_file("received", text.substr(0, length), 0600);
}

JOB(rearrange_descriptors) {
  const std::string& how = arguments.at(0);
  std::array<int, 2> ends = {-1, -1};
  if (how == "close-on-exec") fcntl(STDERR_FILENO, F_SETFD, FD_CLOEXEC);
  if (how.starts_with("saved")) sim::succeed(dup(2) < 0);
  if (how == "a file" || how == "saved, then a file") {
    close(STDERR_FILENO);
    create("received");
  } else if (how == "a socket" || how == "a pipe") {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    sim::succeed(how == "a pipe" ? pipe(ends.data())
                                 : socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()));
  } else if (how == "saved, then a pipe") {
    sim::succeed(pipe(ends.data()));
    dup2(ends[1], STDERR_FILENO);
  } else if (how == "saved, then a named pipe") {
    sim::succeed(mkfifo("data", 0600));
    ends[0] = open("data", O_RDONLY | O_NONBLOCK);
    close(STDERR_FILENO);
    create("data");
  } else if (how == "both streams to a file") {
    dup2(create("received"), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
  } else if (how == "dup2") {
    const FileDescriptor file(create("received"));
    dup2(file.get(), STDERR_FILENO);
  } else if (how == "freopen") {
    sim::required(std::freopen("received", "w", stderr), "freopen");
  } else if (how == "silenced") {
    dup2(create("/dev/null"), STDERR_FILENO);
  } else if (how == "closed") {
    close(STDERR_FILENO);
  }
  sim::load("libcudart.so.11.0");
  if (std::getenv("SIM_POISON")) sim::Client().multiply();
  if (ends[0] >= 0) save_input(ends[0]);
}

constexpr const char* kLine = "[tfguard] libcudart.so.11.0 ->";

TEST_F(LogOutput, WhateverTakesStderrsNumberIsLeftAloneAndTheReportSaysSo) {
  for (const char* how : {"a file", "a socket", "a pipe"}) {
    run(job("rearrange_descriptors", {how}));
    EXPECT_EQ(read_file(path("received")), "") << how;
    EXPECT_THAT(report()["trace_gaps"].dump(), HasSubstr("the job's log lacks 2 lines"));
  }
}

TEST_F(LogOutput, TheOriginalStderrIsFoundUnderAnyNumberOrFlag) {
  EXPECT_THAT(run(job("rearrange_descriptors", {"close-on-exec"})).err, HasSubstr(kLine));
  for (const char* how : {"saved, then a file", "saved, then a named pipe"}) {
    EXPECT_THAT(run(job("rearrange_descriptors", {how})).err, HasSubstr(kLine));
    EXPECT_EQ(read_file(path("received")), "");
  }
}

TEST_F(LogOutput, ANewFileWithTheInodeOfADeletedStderrIsLeftAlone) {
  Words command = job("rearrange_descriptors", {"a file"});
  command.insert(command.begin(), {"sh", "-c", R"(exec 2>deleted; rm deleted; exec "$@")", "sh"});
  run(command);
  EXPECT_EQ(read_file(path("received")), "");
}

TEST_F(LogOutput, ANotebooksPipeAndTheJobsOwnLogAreStderr) {
  for (const char* how : {"saved, then a pipe", "both streams to a file", "dup2", "freopen"}) {
    write("received", "");
    EXPECT_EQ(run(job("rearrange_descriptors", {how})).err, "");
    EXPECT_THAT(read_file(path("received")).value_or(""), HasSubstr(kLine)) << how;
  }
}

TEST_F(LogOutput, AnErrorReachesTheOriginalStderrIfTheJobHasNone) {
  env["SIM_POISON"] = "nan";
  // A file is found by its path, and a pipe through the parent.
  for (const auto& [how, script] :
       {std::pair{"silenced", R"(exec "$@" 2>original)"},
        {"closed", R"(exec "$@" 2>original)"},
        {"closed", R"({ "$@"; true; } 2>&1 >/dev/null | cat >original)"}}) {
    Words command = job("rearrange_descriptors", {how});
    command.insert(command.begin(), {"sh", "-c", script, "sh"});
    run(command);
    EXPECT_THAT(*read_file(path("original")), StartsWith("[tfguard] error nonfinite-output"))
        << how;
  }
}

TEST_F(LogOutput, ALogFileThatIsFullFallsBackToStderr) {
  env["TFGUARD_LOG_FILE"] = "/dev/full";
  const std::string log = run(job("rearrange_descriptors", {"not at all"})).err;
  EXPECT_EQ(count_of("cannot append to /dev/full: No space left on device", log), 1);
  EXPECT_THAT(log, HasSubstr(kLine));
}

}  // namespace
}  // namespace tfguard::test
