// SPDX-License-Identifier: MIT
//
// What the compiler and the linker know and the bytes do not show.
// docs/formats.md gives the encoding.

#ifndef SYSWEIR_FACTS_H
#define SYSWEIR_FACTS_H

#include "sysweir/Image.h"
#include "llvm/Support/DJB.h"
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

/// Some offsets: Offset, plus any multiple of Stride.
struct StridedOffset {
  int32_t Offset = 0;
  uint16_t Stride = 0;
  /// The multiple is not negative.
  bool OnlyUp = false;

  static StridedOffset anywhere() { return {0, 1}; }
  /// Wider than asked for, if a number does not fit.
  static StridedOffset of(int64_t Offset, uint64_t Stride = 0,
                          bool OnlyUp = false);

  StridedOffset operator+(StridedOffset Other) const;
  auto key() const { return std::tuple(Offset, Stride, OnlyUp); }
  bool isZero() const { return !Offset && !Stride; }
};

/// A place in a symbol that the loader binds. Facts have it as an address that
/// no file has.
struct Import {
  /// Its index among the file's dynamic symbols.
  uint32_t Symbol;
  int32_t Addend = 0;

  static constexpr uint64_t Base = uint64_t(1) << 56;
  static std::optional<Import> at(uint64_t Address) {
    if (Address - Base >= Base)
      return std::nullopt;
    return Import{uint32_t((Address - Base) >> 32),
                  int32_t(uint32_t(Address) + INT32_MIN)};
  }
  uint64_t address() const {
    return Base + (uint64_t(Symbol) << 32) + (uint32_t(Addend) - INT32_MIN);
  }
  Range extent() const {
    return {Import{Symbol, INT32_MIN}.address(),
            Import{Symbol, INT32_MAX}.address()};
  }
};

/// Somewhere that an address can be. The values are stored in files.
struct Place {
  enum Kind : uint8_t {
    /// All memory that is not followed, and all code without facts.
    Pool,
    /// The address Symbol, and that of this function's stack object Number.
    Address,
    Local,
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
    /// This function's value Number.
    Temporary,
    /// The private field Number, in every structure that has it.
    Field,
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
  uint32_t Number = 0;

  static Place numbered(Kind What, uint32_t Number) {
    return {What, 0, 0, Number};
  }
  static Place field(llvm::StringRef Name) {
    return numbered(Field, llvm::djbHash(Name));
  }

  bool hasSymbol() const {
    return What == Address || What == Argument || What == Result;
  }
  bool hasNumber() const {
    return What == Local || What == Temporary || What == Field;
  }
  bool hasSlot() const {
    return What == Parameter || What == Argument || What == IndirectArgument;
  }
  auto key() const { return std::tuple(What, Symbol, Slot, Number); }
};

/// Fields that no structure has. A flow into one says that the function stores
/// into saved registers, which llvm-passes/ContextStores.cpp finds.
namespace saved {
/// Of a signal frame: a new program counter, which is what flows; the old one,
/// moved on; the stack pointer or the return address; any other register.
inline Place pc() { return Place::field("context.pc"); }
inline Place step() { return Place::field("context.step"); }
inline Place stack() { return Place::field("context.stack"); }
inline Place other() { return Place::field("context.other"); }
/// Any register of a jmp_buf.
inline Place jumpBuffer() { return Place::field("jmp_buf"); }
} // namespace saved

/// More fields that no structure has, for what llvm-passes/PointerFlows.cpp
/// finds.
namespace marked {
inline constexpr uint32_t SyscallNumbers = 1024;
/// The arguments of a system call flow into it.
inline Place syscall(uint32_t Number) {
  return Place::field("syscall." + std::to_string(Number));
}
/// Each indirect call of the function sets at most so many integer slots.
inline Place passes(unsigned Slots) {
  return Place::field("passes." + std::to_string(Slots));
}
/// On every path, it uses as an address what comes in this many slots or more.
inline Place needs(unsigned Slots) {
  return Place::field("needs." + std::to_string(Slots));
}
/// What live vtables hold so far from where an object points, or anywhere.
inline Place method(std::optional<uint64_t> Offset) {
  return Place::field("method." + (Offset ? std::to_string(*Offset) : "any"));
}
/// The same for the tables with which C implements a class.
inline Place methodInC(uint64_t Offset) {
  return Place::field("table." + std::to_string(Offset));
}
} // namespace marked

/// The compiler fills the addresses with indices into a table of symbols.
/// After the link, zero stands for a symbol that is absent or has no bounds.
struct FunctionFacts {
  struct Jump {
    uint64_t Address;
    /// Empty for a tail call.
    std::vector<uint64_t> Targets;
  };
  struct Assembly : Range {
    /// A bit for each register that it may write, by DWARF's numbers.
    uint32_t Outputs = UINT32_MAX;
  };
  struct Slot {
    /// From the stack pointer that the caller had before its call.
    int64_t Offset;
    uint64_t Size;
  };
  struct Flow {
    enum Kind : uint8_t {
      /// To gets what From holds.
      Copy,
      /// The same, moved by Shift.
      Move,
      /// To gets the Size bytes that lie Shift from where From points.
      Load,
      /// The Size bytes that lie Shift from where To points get From.
      Store,
      /// To is an address near From, such as that of its page. It only tells
      /// whose memory that is: the pointer itself goes through the pool.
      Round,
      /// Something that is no address is stored where From points.
      Write,
    };
    Place From, To;
    Kind What = Copy;
    StridedOffset Shift;
    uint16_t Size = 0;
  };

  /// Any address inside the function.
  uint64_t Anchor = 0;
  /// No other fact says anything about these instructions.
  std::vector<Assembly> InlineAssembly;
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
    /// All but a vtable lie among the code.
    enum Kind : uint8_t { Label, Function, Object, Vtable };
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
      /// A call of the loader's code for a thread-local variable. Only Place
      /// counts.
      TlsCall,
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
