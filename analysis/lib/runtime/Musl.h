// SPDX-License-Identifier: MIT
//
// The few internals of our libc that the analysis knows by name, because no
// reading of their code would explain them.

#ifndef SYSWEIR_LIB_RUNTIME_MUSL_H
#define SYSWEIR_LIB_RUNTIME_MUSL_H

#include "ir/Routine.h"
#include "load/Module.h"
#include "llvm/ADT/StringExtras.h"

namespace sysweir::musl {

struct Role {
  /// A program's own function may have the same name.
  enum Source : uint8_t { Any, Assembly, Compiled } From;
  llvm::StringLiteral Names;
};

/// Never returns; instead, some call to setjmp returns again.
inline constexpr Role Longjmp = {Role::Assembly, "longjmp _longjmp"};
inline constexpr Role Setjmp = {Role::Assembly, "setjmp _setjmp __setjmp"};
/// Parks its return address in the jmp_buf, calls setjmp, and takes it back.
inline constexpr Role Sigsetjmp = {Role::Assembly, "sigsetjmp __sigsetjmp"};
/// By its second return, the caller's frame may have changed in any way.
inline constexpr Role ReturnsTwice = {
    Role::Assembly, "setjmp _setjmp __setjmp sigsetjmp __sigsetjmp vfork"};
/// The first puts its first argument into a struct, from which the second makes
/// that call, in a signal handler of every thread.
inline constexpr Role SendsNumber = {Role::Any, "__setxid"};
inline constexpr Role ReceivesNumber = {Role::Any, "do_setxid"};
/// (function, stack, flags, argument, ...) calls function(argument) in the
/// child, which finds the argument on its new stack.
inline constexpr Role Clone = {Role::Assembly, "__clone"};
inline constexpr Role CallsVdso = {Role::Any, "__vdso_call"};
/// Of constructors or destructors, by an address kept as a number.
inline constexpr Role CallsEachOfAnArray = {
    Role::Any, "__libc_start_init __libc_exit_fini"};
/// Neither keeps its argument, nor reads it but to move it. It may be returned.
inline constexpr Role TakesMemoryBack = {Role::Any,
                                         "__libc_free __libc_realloc"};
/// Its rt_sigaction passes handlers only through handlerField().
inline constexpr Role KeepsHandlersPrivate = {
    Role::Compiled, "__libc_sigaction __sigaction abort"};
/// Installs a handler of its own, has every other thread run it, and removes
/// it.
inline constexpr Role Broadcasts = {Role::Compiled, "__synccall"};
/// That handler. sigaction() refuses its signal, so it is never handed back.
inline constexpr Role AnswersBroadcast = {Role::Compiled, "handler"};
inline constexpr Role StartsThreads = {Role::Any, "__pthread_create"};
/// Its futex calls are for a lock that another thread holds or wants.
inline constexpr Role Lock = {
    Role::Any,
    "__sysweir_lock __sysweir_unlock __sysweir_lockfile __sysweir_unlockfile"};
/// Touches memory on the way to its system call, and its registers are none of
/// a program's business.
inline constexpr Role ExpectsNoFault = {Role::Assembly,
                                        "__clone __syscall_cp_asm"};
/// A handler that sends the thread to a label of libc's.
inline constexpr Role CancelsThread = {Role::Any, "cancel_handler"};
/// Calls mprotect, but only on what it has just mapped.
inline constexpr Role ProtectsOwnMappings = {
    Role::Any, "__pthread_create __malloc_alloc_meta"};
inline constexpr Role AnswersFromTable = {Role::Any, "sysconf"};
/// Gives __clone or __synccall a function whose address it takes itself.
inline constexpr Role PassesOwnFunction = {
    Role::Compiled,
    "__pthread_create posix_spawn __setxid setgroups setrlimit"};
/// The loader's last step: it jumps to the program's entry point.
inline constexpr Role EntersProgram = {Role::Compiled, "__enter_program"};
/// Gives mmap the rights of a library's segments, which the kernel checks.
inline constexpr Role MapsLibrary = {Role::Compiled, "__map_library"};
/// What a static program has for dlopen.
inline constexpr Role FailsToOpen = {Role::Compiled, "stub_dlopen"};
/// Its system call is execve, with its own first argument.
inline constexpr Role Execve = {Role::Compiled, "execve"};
/// Each hands the name of a program on to execve, in a way that cannot be
/// followed: from its first argument, and from its second.
inline constexpr Role SearchesPath = {Role::Compiled, "__execvpe"};
inline constexpr Role Spawns = {Role::Compiled, "posix_spawn"};
/// Gives posix_spawn the address of __execvpe.
inline constexpr Role SpawnsFromPath = {Role::Compiled, "posix_spawnp"};

inline bool is(const Role &R, const Module &In, uint64_t Entry) {
  const CodeMap &Map = In.facts();
  return llvm::any_of(llvm::split(R.Names, ' '),
                      [&](llvm::StringRef Name) {
                        return Map.hasSymbol(Entry, {Name});
                      }) &&
         (R.From == Role::Any ||
          (R.From == Role::Compiled) == bool(Map.compiledAt(Entry)));
}

inline std::vector<FunctionFacts::Flow> flowsOfClone() {
  std::vector<FunctionFacts::Flow> Flows = {
      {{Place::Parameter}, {Place::Callee}},
      {{Place::Parameter, 0, 3}, {Place::IndirectArgument}},
      {{Place::Pool}, {Place::Return}}};
  // The kernel gets the others. Only the seventh has no slot of its own, and
  // that is a number's address.
  for (uint8_t Slot : {1, 4, 5})
    Flows.push_back({{Place::Parameter, 0, Slot}, {Place::Pool}});
  return Flows;
}

inline bool callsDirectly(const CodeMap &Map, const Routine &F,
                          llvm::StringRef Name) {
  return llvm::any_of(F.Xrefs, [&](const Xref &L) {
    return L.isTransfer() && Map.hasSymbol(L.To, {Name});
  });
}

/// libc's own, and not a program's that replaces it.
inline bool isMalloc(const CodeMap &Map, const Routine &F) {
  return Map.hasSymbol(F.Entry, {"malloc"}) &&
         Map.hasSymbol(F.Entry, {"default_malloc"});
}

/// Likewise. It gets its memory from whichever malloc the program has.
inline bool isCalloc(const CodeMap &Map, const Routine &F) {
  return Map.hasSymbol(F.Entry, {"calloc"}) &&
         callsDirectly(Map, F, "__malloc_allzerop");
}

/// It opens for writing only if its second argument has a '+', or no 'r' first.
inline bool isFopen(const Module &In, const Routine &F) {
  return is({Role::Compiled, "fopen"}, In, F.Entry) &&
         callsDirectly(In.facts(), F, "__fmodeflags");
}

/// It passes its arguments on by way of a va_list, each one register down.
inline bool isSyscall(const Module &In, const Routine &F) {
  return is({Role::Compiled, "syscall"}, In, F.Entry) &&
         callsDirectly(In.facts(), F, "__syscall_ret");
}

/// The loader calls what these hold, by addresses that it reads from files.
inline Place constructorField() { return Place::field("loader.constructor"); }
inline Place destructorField() { return Place::field("loader.destructor"); }
inline Place handlerField() { return Place::field("sigaction.handler"); }

/// The private field in which stdin, stdout or stderr holds \p F from the
/// start.
inline std::optional<Place> fieldOfStreamMethod(const CodeMap &Map,
                                                const Routine &F) {
  for (auto [Method, Field] : {std::pair("__stdio_close", "FILE.close"),
                               {"__stdio_read", "FILE.read"},
                               {"__stdio_seek", "FILE.seek"},
                               {"__stdio_write", "FILE.write"},
                               {"__stdout_write", "FILE.write"}})
    if (F.Compiled && Map.hasSymbol(F.Entry, {Method}))
      return Place::field(Field);
  return std::nullopt;
}

inline bool waitsOnlyForThreads(const Module &In, const Routine &F) {
  if (In.facts().hasSymbol(F.Entry, {"locking_getc", "locking_putc"}))
    return callsDirectly(In.facts(), F, "__sysweir_lockfile");
  return is(Lock, In, F.Entry);
}

} // namespace sysweir::musl

#endif
