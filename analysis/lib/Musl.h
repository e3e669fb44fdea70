// SPDX-License-Identifier: MIT
//
// The few internals of libc that the analysis knows by name, because no
// reading of their code would explain them.

#ifndef SYSWEIR_LIB_MUSL_H
#define SYSWEIR_LIB_MUSL_H

#include "CodeMap.h"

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

} // namespace sysweir::musl

#endif
