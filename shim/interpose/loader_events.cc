// This file defines the names of the loader that the shim exports, except for dlopen in entry.S.

#include "shim/interpose/loader_events.h"

#include <dlfcn.h>

#include <cerrno>
#include <clocale>

#include "shim/interpose/next.h"
#include "shim/interpose/thunks.h"

namespace tfguard {
namespace {

constinit Next<void*(const char*, int)> next_dlopen("dlopen");
constinit Next<char*()> next_dlerror("dlerror");
constinit Next<int(const void*, Dl_info*)> next_dladdr("dladdr");
constinit Next<int(const void*, Dl_info*, void**, int)> next_dladdr1("dladdr1");

// Callers use dladdr to find where CUDA is installed, so a thunk must be reported as its real
// function, not as part of the shim. The loader no longer knows the names of redirected functions,
// so they are filled in here too.
template <class Lookup>
int describe_address(const void* address, Dl_info* info, void** symbol, Lookup lookup) {
  std::optional<ThunkNumber> thunk = thunk_at(address);
  const bool is_thunk = thunk.has_value();
  const int found = lookup(is_thunk ? target_of(*thunk).function : address);
  if (found != 0 && !is_thunk && !info->dli_sname) thunk = thunk_for(address);
  if (found != 0 && thunk) {
    const ThunkTarget& target = target_of(*thunk);
    info->dli_sname = target.name;
    info->dli_saddr = is_thunk ? address_of(*thunk) : target.function;
    if (symbol) *symbol = const_cast<Elf64_Sym*>(target.symbol);
  }
  return found;
}

}  // namespace

// In any locale but C, dlerror looks for a translation. That walks `environ`, which another thread
// may be changing.
const char* take_unread_dlerror() {
  const locale_t jobs_locale = uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
  const char* const message = next_dlerror.get()();
  uselocale(jobs_locale);
  return message;
}

}  // namespace tfguard

extern "C" {

void* tfguard_before_dlopen(const char* name, int flags, const void* caller) {
  const int saved = errno;
  tfguard::on_dlopen(name, flags, caller);
  auto* const real = tfguard::next_dlopen.get();
  errno = saved;
  return reinterpret_cast<void*>(real);
}

TFGUARD_EXPORTED char* dlerror() noexcept {
  char* const message = tfguard::next_dlerror.get()();
  const int saved = errno;
  tfguard::on_dlerror(message);
  errno = saved;
  return message;
}

TFGUARD_EXPORTED int dladdr(const void* address, Dl_info* info) noexcept {
  return tfguard::describe_address(address, info, nullptr, [&](const void* real) {
    return tfguard::next_dladdr.get()(real, info);
  });
}

TFGUARD_EXPORTED int dladdr1(const void* address, Dl_info* info, void** extra_info,
                             int flags) noexcept {
  return tfguard::describe_address(
      address, info, flags == RTLD_DL_SYMENT ? extra_info : nullptr,
      [&](const void* real) { return tfguard::next_dladdr1.get()(real, info, extra_info, flags); });
}

// AddressSanitizer refuses to start unless it is the first library, in case an earlier one replaces
// malloc. The shim does not.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
TFGUARD_EXPORTED const char* __asan_default_options() { return "verify_asan_link_order=0"; }

void tfguard_load_callback() {
  const int saved = errno;
  tfguard::on_load();
  errno = saved;
}

// Nearly every library's _init calls this profiling hook if it is defined. That gives the shim a
// load callback without LD_AUDIT.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
TFGUARD_EXPORTED __attribute__((alias("tfguard_load_callback"))) void __gmon_start__();
}

// If the program exports __gmon_start__, its definition takes precedence over the shim's.
bool tfguard::has_load_callback() {
  return !DynamicView(*first_loaded_object()).function("__gmon_start__");
}
