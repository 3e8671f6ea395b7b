// This file defines the names of libc that the shim exports, except for those of exec in entry.S.
// A thread can be cancelled inside freopen, so it is built without exceptions: see
// shim/CMakeLists.txt.

#include "shim/interpose/process_events.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "shim/interpose/next.h"

namespace tfguard {
namespace {

using Reopen = FILE*(const char*, const char*, FILE*);

constinit Next<void()> next_abort("abort");
constinit Next<void(int)> next_exit("_exit");
constinit Next<void(int)> next_quick_exit("quick_exit");
constinit Next<int(pid_t, int)> next_kill("kill");
constinit Next<int(int, int)> next_dup2("dup2");
constinit Next<int(int, int, int)> next_dup3("dup3");
constinit Next<Reopen> next_freopen("freopen");
constinit Next<Reopen> next_freopen64("freopen64");

void keeping_errno(auto action) {
  const int saved = errno;
  action();
  errno = saved;
}

template <class Result>
Result replace_descriptor(int number, Result failure, auto replace) {
  if (number == STDERR_FILENO) keeping_errno(before_replacing_stderr);
  const Result result = replace();
  if (number == STDERR_FILENO && result != failure) keeping_errno(after_replacing_stderr);
  return result;
}

FILE* reopen(Next<Reopen>& next, const char* path, const char* mode, FILE* stream) {
  return replace_descriptor<FILE*>(stream == stderr ? STDERR_FILENO : -1, nullptr,
                                   [&] { return next.get()(path, mode, stream); });
}

[[noreturn]] void exit_through(Next<void(int)>& next, int status, const void* caller) {
  next.get()(on_immediate_exit(status, caller));
  __builtin_unreachable();
}

}  // namespace
}  // namespace tfguard

using namespace tfguard;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

TFGUARD_EXPORTED void abort() noexcept {
  on_abort(__builtin_return_address(0));
  next_abort.get()();
  __builtin_unreachable();
}

TFGUARD_EXPORTED void _exit(int status) {
  exit_through(next_exit, status, __builtin_return_address(0));
}

TFGUARD_EXPORTED void _Exit(int status) noexcept {
  exit_through(next_exit, status, __builtin_return_address(0));
}

TFGUARD_EXPORTED void quick_exit(int status) noexcept {
  exit_through(next_quick_exit, status, nullptr);
}

void* tfguard_before_exec(const char* name) {
  keeping_errno(on_exec);
  return next_definition(name);
}

TFGUARD_EXPORTED int kill(pid_t pid, int signal) noexcept {
  if (signal == SIGTERM && pid > 0) keeping_errno([&] { on_sigterm_for(pid); });
  return next_kill.get()(pid, signal);
}

TFGUARD_EXPORTED int dup2(int from, int to) noexcept {
  return replace_descriptor(to, -1, [&] { return next_dup2.get()(from, to); });
}

TFGUARD_EXPORTED int dup3(int from, int to, int flags) noexcept {
  return replace_descriptor(to, -1, [&] { return next_dup3.get()(from, to, flags); });
}

TFGUARD_EXPORTED FILE* freopen(const char* path, const char* mode, FILE* stream) {
  return reopen(next_freopen, path, mode, stream);
}

TFGUARD_EXPORTED FILE* freopen64(const char* path, const char* mode, FILE* stream) {
  return reopen(next_freopen64, path, mode, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
