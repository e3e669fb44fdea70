// SPDX-License-Identifier: MIT
//
// What is known of a stock glibc or musl, and of the kernel below it.

#ifndef SYSWEIR_LIB_RUNTIME_LIBC_H
#define SYSWEIR_LIB_RUNTIME_LIBC_H

#include "sysweir/Syscalls.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include <array>

namespace sysweir::libc {

/// A restart, a handler's return, and what the vDSO may fall back on.
inline constexpr llvm::StringLiteral KernelsOwn[] = {
    "restart_syscall", "rt_sigreturn", "clock_gettime",
    "clock_getres",    "gettimeofday", "getrandom"};

inline bool isGlibc(llvm::StringRef Soname) {
  return Soname == "libc.so.6" || Soname == "libm.so.6";
}

/// By the standards that define them.
inline bool neverReturns(llvm::StringRef Name) {
  return llvm::is_contained(
      {"abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit",
       "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__assert_fail",
       "__stack_chk_fail", "__chk_fail", "__cxa_throw", "__cxa_rethrow",
       "_Unwind_Resume", "_ZSt9terminatev"},
      Name);
}

inline bool returnsTwice(llvm::StringRef Name) {
  return Name.contains("setjmp") || Name.ends_with("vfork") ||
         Name.ends_with("context");
}

/// It returns from another call of one of them or of getcontext, or else starts
/// a function that makecontext was given.
inline bool switchesContext(llvm::StringRef Name) {
  return Name == "setcontext" || Name == "swapcontext";
}

/// Where a ucontext_t keeps the stack pointer or the link register.
inline bool isSavedStack(Arch A, uint64_t Offset) {
  return A == Arch::X86_64 ? Offset == 160 : Offset == 424 || Offset == 432;
}

/// A function of libc, and which of its arguments names something.
struct NameTaker {
  llvm::StringLiteral Function;
  std::optional<unsigned> Argument;
};

inline constexpr NameTaker Openers[] = {{"dlopen", 0}, {"dlmopen", 1}};
inline constexpr NameTaker Finders[] = {{"dlsym", 1}, {"dlvsym", 1}};
inline constexpr NameTaker Starters[] = {
    {"execve", 0},      {"execv", 0},        {"execvp", 0},   {"execvpe", 0},
    {"execl", 0},       {"execle", 0},       {"execlp", 0},   {"execveat", 1},
    {"posix_spawn", 1}, {"posix_spawnp", 1}, {"fexecve", {}}, {"system", 0},
    {"popen", 0},       {"wordexp", {}}};

/// They pass these flags on to openat, by way of a frame that va_start exposes.
inline constexpr NameTaker TakersOfOpenFlags[] = {
    {"open", 1}, {"__open_nocancel", 1}, {"openat", 2}};
/// It works them out from a mode: it only reads if that has an 'r' and no '+'.
inline constexpr NameTaker TakerOfMode = {"_IO_file_fopen", 2};

/// Where the number and the first three arguments of a site lie, if it loads
/// all four through one pointer.
using RequestLayout = std::array<int64_t, 4>;

/// The routine by which every thread repeats a change of IDs. It has no name
/// once it is stripped.
struct Setxid {
  RequestLayout Request;
  llvm::StringLiteral AlsoMakes;
};
inline constexpr Setxid GlibcSetxid = {{0, 8, 16, 24}, "futex"},
                        MuslSetxid = {{12, 0, 4, 8}, "kill"};
inline constexpr llvm::StringLiteral IdCalls[] = {
    "setuid",    "setgid",    "setreuid", "setregid",
    "setresuid", "setresgid", "setgroups"};

/// Whatever a shared libc or its loader works out for these gives no power, if
/// no file asks for writable code. Nor does libc itself need clone3.
inline constexpr llvm::StringLiteral ChoosesHarmlessly[] = {"mmap", "mprotect",
                                                            "clone", "clone3"};
/// AF_UNIX, AF_INET and AF_INET6: what it may work out for a socket.
inline constexpr uint32_t ComputedFamilies[] = {1, 2, 10};

/// The database that a function of the name service switch belongs to.
inline llvm::StringRef databaseOf(llvm::StringRef Function) {
  constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> Stems[] = {
      {"pw", "passwd"},          {"gr", "group"},
      {"sp", "shadow"},          {"sg", "gshadow"},
      {"hostton", "ethers"},     {"ntohost", "ethers"},
      {"ether", "ethers"},       {"host", "hosts"},
      {"canonname", "hosts"},    {"netgr", "netgroup"},
      {"net", "networks"},       {"proto", "protocols"},
      {"serv", "services"},      {"rpc", "rpc"},
      {"alias", "aliases"},      {"publickey", "publickey"},
      {"secretkey", "publickey"}};
  if (Function == "initgroups_dyn")
    return "group";
  if (Function == "netname2user")
    return "publickey";
  if (Function.consume_front("get") || Function.consume_front("set") ||
      Function.consume_front("end"))
    for (const auto &[Stem, Database] : Stems)
      if (Function.starts_with(Stem) && !Function.contains(' '))
        return Database;
  return "";
}

} // namespace sysweir::libc

#endif
