// SPDX-License-Identifier: MIT
//
// What the compiler and the linker know and the bytes do not show.
// docs/formats.md gives the encoding.

#ifndef SYSWEIR_FACTS_H
#define SYSWEIR_FACTS_H

#include "sysweir/Image.h"
#include <string>
#include <tuple>
#include <vector>

namespace sysweir {

/// One for each function, in object files. Every linker drops it.
inline constexpr llvm::StringLiteral ObjectFactsSection = ".sysweir.facts";
/// The facts of a whole program. The name makes strip take it for debug data.
inline constexpr llvm::StringLiteral ProgramFactsSection = ".debug_sysweir";

struct Range {
  uint64_t Begin = 0;
  uint64_t End = 0;

  bool contains(uint64_t Address) const {
    return Begin <= Address && Address < End;
  }
  bool operator==(const Range &Other) const {
    return Begin == Other.Begin && End == Other.End;
  }
};

/// Somewhere that a function's address can be. The values are stored in files.
struct Place {
  enum Kind : uint8_t {
    /// All memory that is not followed, and all code without facts.
    Pool,
    /// Only as a source: the address Symbol itself.
    Address,
    /// The contents of the variable Symbol.
    Variable,
    /// This function's parameter Slot, and its return value.
    Parameter,
    Return,
    /// Argument Slot, and the result, of its direct calls to Symbol.
    Argument,
    Result,
    /// The target, argument Slot, and the result of its indirect calls.
    Callee,
    IndirectArgument,
    IndirectResult,
  };

  /// Slots count argument registers, not arguments, so that they also match
  /// when a call's type is not the callee's.
  static constexpr uint8_t IntegerSlots = 6;
  static constexpr uint8_t FloatSlot = IntegerSlots;
  /// Matches every slot.
  static constexpr uint8_t AnySlot = FloatSlot + 1;

  Kind What = Pool;
  uint64_t Symbol = 0;
  uint8_t Slot = 0;

  bool hasSymbol() const {
    return What == Address || What == Variable || What == Argument ||
           What == Result;
  }
  bool hasSlot() const {
    return What == Parameter || What == Argument || What == IndirectArgument;
  }
  bool operator<(const Place &Other) const {
    return std::tie(What, Symbol, Slot) <
           std::tie(Other.What, Other.Symbol, Other.Slot);
  }
};

/// The compiler fills the addresses with indices into a table of symbols.
/// After the link, zero stands for a symbol that is absent or has no bounds.
struct FunctionFacts {
  struct Jump {
    uint64_t Address;
    /// Empty for a tail call.
    std::vector<uint64_t> Targets;
  };
  struct Slot {
    /// From the stack pointer that the caller had before its call.
    int64_t Offset;
    uint64_t Size;
  };
  struct Flow {
    Place From, To;
  };

  /// Any address inside the function.
  uint64_t Anchor = 0;
  /// No other fact says anything about these instructions.
  std::vector<Range> InlineAssembly;
  /// Also the start of each asm goto statement, with its labels.
  std::vector<Jump> IndirectJumps;
  std::vector<uint64_t> NoReturnCalls;
  /// Stack slots whose address is never taken.
  std::vector<Slot> PrivateSlots;
  std::vector<Flow> Flows;
};

/// What the linker knows.
struct Layout {
  struct Symbol {
    enum Kind : uint8_t { Label, Function, Object };
    uint64_t Address;
    uint64_t Size;
    Kind What;
    std::string Name;
  };
  struct Reference {
    enum Kind : uint8_t {
      Direct,
      /// Through a slot of the global offset table.
      Indirect,
      /// An entry of a table of offsets: it means some address in Extent.
      Inexact,
    };
    uint64_t Place;
    uint64_t Target;
    /// All that the program may reach through Target.
    Range Extent;
    Kind What;
  };

  /// Each sorted by address. Chunks are the units that the linker placed.
  std::vector<Symbol> Symbols;
  std::vector<Range> Chunks;
  std::vector<Reference> References;
};

struct Facts {
  Layout Linked;
  std::vector<FunctionFacts> Functions;
};

/// A function's unit is Head, a 64-bit address for each symbol, then Body.
struct EncodedFunction {
  std::string Head, Body;
};
EncodedFunction encodeFunction(const FunctionFacts &Function, size_t Symbols);
std::string encodeLayout(const Layout &Linked);

/// Decodes any sequence of units.
llvm::Expected<Facts> decodeFacts(Bytes Section);

} // namespace sysweir

#endif
