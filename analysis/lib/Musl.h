// SPDX-License-Identifier: MIT
//
// The few internals of libc that the analysis knows by name, because no
// reading of their code would explain them.

#ifndef SYSWEIR_LIB_MUSL_H
#define SYSWEIR_LIB_MUSL_H

#include "Lifter.h"

namespace sysweir::musl {

inline bool isAssembly(const CodeMap &Map, uint64_t Entry,
                       llvm::ArrayRef<llvm::StringRef> Names) {
  return Map.hasSymbol(Entry, Names) && !Map.compiledAt(Entry);
}

/// Never returns; instead, some call to setjmp returns again.
inline bool isLongjmp(const CodeMap &Map, uint64_t Entry) {
  return isAssembly(Map, Entry, {"longjmp", "_longjmp"});
}

inline bool isSetjmp(const CodeMap &Map, uint64_t Entry) {
  return isAssembly(Map, Entry, {"setjmp", "_setjmp", "__setjmp"});
}

/// Parks its return address in the jmp_buf, calls setjmp, and takes it back.
inline bool isSigsetjmp(const CodeMap &Map, uint64_t Entry) {
  return isAssembly(Map, Entry, {"sigsetjmp", "__sigsetjmp"});
}

/// By its second return, the caller's frame may have changed in any way.
inline bool returnsTwice(const CodeMap &Map, uint64_t Entry) {
  return isSetjmp(Map, Entry) || isSigsetjmp(Map, Entry) ||
         isAssembly(Map, Entry, {"vfork"});
}

/// __setxid(nr, ...) puts its first argument into a struct, from which
/// do_setxid makes that call, in a signal handler of every thread.
inline bool passesNumberTo(const CodeMap &Map, uint64_t Sender,
                           uint64_t Receiver) {
  return Map.hasSymbol(Receiver, {"do_setxid"}) &&
         Map.hasSymbol(Sender, {"__setxid"});
}

inline bool receivesNumber(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"do_setxid"});
}

/// __clone(function, stack, flags, argument, ...) calls function(argument) in
/// the child, which finds the argument on its new stack.
inline bool isClone(const CodeMap &Map, uint64_t Entry) {
  return isAssembly(Map, Entry, {"__clone"});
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

inline bool callsVdso(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"__vdso_call"});
}

/// Calls the constructors or the destructors, by an address kept as a number.
inline bool callsEachOfAnArray(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"__libc_start_init", "__libc_exit_fini"});
}

inline bool callsDirectly(const CodeMap &Map, const Function &F,
                          llvm::StringRef Name) {
  return llvm::any_of(F.Blocks, [&](const Block &B) {
    return B.Callee && Map.hasSymbol(B.Callee->Entry, {Name});
  });
}

/// libc's own malloc or calloc, and not a program's that replaces it.
inline bool returnsFreshMemory(const CodeMap &Map, const Function &F) {
  if (Map.hasSymbol(F.Entry, {"malloc"}))
    return Map.hasSymbol(F.Entry, {"default_malloc"});
  return Map.hasSymbol(F.Entry, {"calloc"}) &&
         callsDirectly(Map, F, "default_malloc") &&
         callsDirectly(Map, F, "__malloc_allzerop");
}

/// Neither keeps its argument, nor reads it but to move it. It may be returned.
inline bool takesMemoryBack(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"__libc_free", "__libc_realloc"});
}

inline Place handlerField() { return Place::field("sigaction.handler"); }

/// Its rt_sigaction passes handlers only through that field.
inline bool keepsHandlersPrivate(const CodeMap &Map, const Function &F) {
  return F.Compiled &&
         Map.hasSymbol(F.Entry, {"__libc_sigaction", "__sigaction", "abort"});
}

/// The private field in which stdin, stdout or stderr holds \p F from the
/// start.
inline std::optional<Place> fieldOfStreamMethod(const CodeMap &Map,
                                                const Function &F) {
  for (auto [Method, Field] : {std::pair("__stdio_close", "FILE.close"),
                               {"__stdio_read", "FILE.read"},
                               {"__stdio_seek", "FILE.seek"},
                               {"__stdio_write", "FILE.write"},
                               {"__stdout_write", "FILE.write"}})
    if (F.Compiled && Map.hasSymbol(F.Entry, {Method}))
      return Place::field(Field);
  return std::nullopt;
}

inline bool startsThreads(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"__pthread_create"});
}

/// Its futex calls are for a lock of libc's that another thread holds or wants.
inline bool waitsOnlyForThreads(const CodeMap &Map, const Function &F) {
  if (Map.hasSymbol(F.Entry, {"locking_getc", "locking_putc"}))
    return callsDirectly(Map, F, "__sysweir_lockfile");
  return Map.hasSymbol(F.Entry, {"__sysweir_lock", "__sysweir_unlock",
                                 "__sysweir_lockfile", "__sysweir_unlockfile"});
}

/// Assembly that touches memory on the way to its system call, and whose
/// registers are none of a program's business.
inline bool expectsNoFault(const CodeMap &Map, uint64_t Entry) {
  return isClone(Map, Entry) || isAssembly(Map, Entry, {"__syscall_cp_asm"});
}

/// A handler that sends the thread to a label of libc's.
inline bool cancelsThread(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"cancel_handler"});
}

/// Calls mprotect, but only on what it has just mapped.
inline bool protectsOwnMappings(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"__pthread_create", "__malloc_alloc_meta"});
}

inline bool answersFromTable(const CodeMap &Map, uint64_t Entry) {
  return Map.hasSymbol(Entry, {"sysconf"});
}

} // namespace sysweir::musl

#endif
