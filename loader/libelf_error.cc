// Debian's libelf.a cannot go into a shared object, because one member reaches its thread-local
// error variable in a way that only programs may. Defining that member's functions here keeps the
// linker from pulling it in. ElfFile words its own errors, so the number is all that is kept.

#include <libelf.h>

#include <utility>

namespace {
thread_local int last_error = 0;
}

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): libelf's name.
void __libelf_seterrno(int error) { last_error = error; }

int elf_errno() { return std::exchange(last_error, 0); }

const char* elf_errmsg(int /*error*/) { return "libelf error"; }
}
