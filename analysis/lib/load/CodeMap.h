// SPDX-License-Identifier: MIT
//
// The facts, indexed by address.

#ifndef SYSWEIR_LIB_LOAD_CODEMAP_H
#define SYSWEIR_LIB_LOAD_CODEMAP_H

#include "ir/CompiledCode.h"
#include <map>
#include <set>

namespace sysweir {

class CodeMap {
public:
  CodeMap(const Image &Program, const Facts &Known);

  const Image &image() const { return Program; }
  bool isCode(uint64_t Address) const { return !Program.code(Address).empty(); }

  /// The program may write there, though the file says that it cannot.
  void noteWritable(Range Where) { Writable.push_back(Where); }
  bool isMadeWritable(Range Where) const;
  /// The program may rewrite this function.
  void notePatched(uint64_t Entry) { Patched.insert(Entry); }
  bool isPatched(uint64_t Entry) const { return Patched.count(Entry); }
  /// The bytes, if they cannot change while the program runs; else empty.
  Bytes constant(Range Where) const;

  llvm::ArrayRef<Layout::Symbol> symbolsIn(Range Where) const;
  bool hasSymbol(uint64_t Address, llvm::ArrayRef<llvm::StringRef> Names) const;
  /// A function symbol that is not the cold part of another function.
  bool startsFunction(uint64_t Address) const;
  /// A variable's symbol, among the code.
  bool namesData(uint64_t Address) const;
  /// The function symbol with a size that holds \p Address.
  const Layout::Symbol *sizedFunctionAt(uint64_t Address) const;
  /// That, or else what the functions of its chunk leave around it.
  Range extentAround(uint64_t Address) const;
  /// Like "read" or "read+0x12".
  std::string describe(uint64_t Address) const;

  bool hasVtables() const { return !Vtables.empty(); }
  bool isInVtable(uint64_t Address) const;

  const CompiledCode *compiledAt(uint64_t Address) const;

  llvm::ArrayRef<Range> chunksIn(Range Where) const;
  llvm::ArrayRef<Layout::Reference> references() const {
    return Linked.References;
  }
  llvm::ArrayRef<Layout::Reference> referencesIn(Range Where) const;

private:
  void restoreStrippedSymbols(llvm::ArrayRef<FunctionFacts> Functions);

  const Image &Program;
  const Layout &Linked;
  std::vector<Layout::Symbol> Symbols;
  std::vector<const Layout::Symbol *> SizedFunctions;
  std::map<uint64_t, CompiledCode> Compiled;
  std::vector<Range> Writable, Vtables;
  std::set<uint64_t> Patched;
};

} // namespace sysweir

#endif
