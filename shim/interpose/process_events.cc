// This file defines the names of libc that the shim exports. A thread can be cancelled inside
// freopen, so it is built without exceptions: see shim/CMakeLists.txt.

#include "shim/interpose/process_events.h"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "shim/interpose/next.h"

namespace tfguard {
namespace {

using Strings = char* const*;
using Reopen = FILE*(const char*, const char*, FILE*);

constinit Next<void()> next_abort("abort");
constinit Next<void(int)> next_exit("_exit");
constinit Next<void(int)> next_quick_exit("quick_exit");
constinit Next<int(pid_t, int)> next_kill("kill");
constinit Next<int(int)> next_raise("raise");
constinit Next<int(pid_t, int)> next_killpg("killpg");
constinit Next<int(const char*, Strings)> next_execv("execv");
constinit Next<int(const char*, Strings)> next_execvp("execvp");
constinit Next<int(const char*, Strings, Strings)> next_execve("execve");
constinit Next<int(const char*, Strings, Strings)> next_execvpe("execvpe");
constinit Next<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit Next<int(int, int)> next_daemon("daemon");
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
  const Result result = replace();
  if (number == STDERR_FILENO && result != failure) keeping_errno(on_new_stderr);
  return result;
}

FILE* reopen(Next<Reopen>& next, const char* path, const char* mode, FILE* stream) {
  return replace_descriptor<FILE*>(stream == stderr ? STDERR_FILENO : -1, nullptr,
                                   [&] { return next.get()(path, mode, stream); });
}

void note_signal(pid_t target, int signal) {
  if ((signal == SIGTERM || signal == SIGKILL) && target != INT_MIN)
    keeping_errno([&] { on_order_to_end(target, signal); });
}

int hand_over(auto& next, auto... arguments) {
  keeping_errno([] { on_handover(true); });
  const int result = next.get()(arguments...);
  keeping_errno([] { on_handover(false); });
  return result;
}

// Gives `exec` the arguments up to the null pointer as an array. `rest` is then past that pointer.
int with_array(const char* first, va_list rest, auto exec) {
  size_t count = 0;
  va_list counting;
  va_copy(counting, rest);
  for (const char* next = first; next; next = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** const array = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  array[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) array[i] = va_arg(rest, char*);
  return exec(array);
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

TFGUARD_EXPORTED int execv(const char* path, Strings arguments) noexcept {
  return hand_over(next_execv, path, arguments);
}

TFGUARD_EXPORTED int execvp(const char* name, Strings arguments) noexcept {
  return hand_over(next_execvp, name, arguments);
}

TFGUARD_EXPORTED int execve(const char* path, Strings arguments, Strings variables) noexcept {
  return hand_over(next_execve, path, arguments, variables);
}

TFGUARD_EXPORTED int execvpe(const char* name, Strings arguments, Strings variables) noexcept {
  return hand_over(next_execvpe, name, arguments, variables);
}

TFGUARD_EXPORTED int fexecve(int file, Strings arguments, Strings variables) noexcept {
  return hand_over(next_fexecve, file, arguments, variables);
}

TFGUARD_EXPORTED int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_array(first, rest, [&](Strings all) { return execv(path, all); });
  va_end(rest);
  return result;
}

TFGUARD_EXPORTED int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_array(first, rest, [&](Strings all) { return execvp(name, all); });
  va_end(rest);
  return result;
}

TFGUARD_EXPORTED int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_array(
      first, rest, [&](Strings all) { return execve(path, all, va_arg(rest, Strings)); });
  va_end(rest);
  return result;
}

TFGUARD_EXPORTED int daemon(int keeps_folder, int keeps_streams) noexcept {
  return hand_over(next_daemon, keeps_folder, keeps_streams);
}

TFGUARD_EXPORTED int kill(pid_t pid, int signal) noexcept {
  note_signal(pid, signal);
  return next_kill.get()(pid, signal);
}

TFGUARD_EXPORTED int raise(int signal) noexcept {
  note_signal(getpid(), signal);
  return next_raise.get()(signal);
}

TFGUARD_EXPORTED int killpg(pid_t group, int signal) noexcept {
  if (group >= 0) note_signal(-group, signal);
  return next_killpg.get()(group, signal);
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
