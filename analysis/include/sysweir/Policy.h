// SPDX-License-Identifier: MIT
//
// The contents of a .sysflow section. <linux/sysweir.h> defines the encoding.

#ifndef SYSWEIR_POLICY_H
#define SYSWEIR_POLICY_H

#include "sysweir/Image.h"
#include "sysweir/Rules.h"
#include "llvm/ADT/BitVector.h"
#include <linux/sysweir.h>
#include <vector>

namespace sysweir {

struct Policy {
  /// A bit for each state. Empty without the flow layer.
  using Row = llvm::BitVector;
  using Digest = std::array<uint8_t, SYSFLOW_DIGEST_SIZE>;

  /// No instruction is there. Where origin only logs, a state at this site says
  /// when code that the policy does not know may make calls.
  static constexpr uint64_t GeneratedSite = 0;

  struct State {
    uint64_t Site;
    /// None if the site takes its number at run time.
    std::optional<uint32_t> Number;
    Row Next;
    /// If not zero, it stands for every instruction in so many bytes.
    uint32_t Size = 0;
    ArgumentRules Arguments;

    bool allows(uint32_t Candidate) const {
      return !Number || *Number == Candidate;
    }
  };
  struct Landing {
    uint64_t Address;
    Row Next;
  };
  /// Nodes are numbered as the kernel's SYSFLOW_NODE_* say.
  struct Split {
    uint32_t Node, Context;
    Row Next;
    ArgumentRules Arguments;
  };
  struct Context {
    uint32_t Phase;
    /// By node. May be SYSFLOW_NO_SPLIT.
    std::vector<uint16_t> Splits;
  };
  /// A file of a dynamic program. The policy's addresses are its own, plus
  /// Address.
  struct Module {
    std::string Path, BuildId;
    Digest Code;
    uint64_t Address, Size;
    bool IsResident = false;
  };

  Arch Architecture = Arch::X86_64;
  /// SYSWEIR_LAYER_*.
  uint32_t Layers = 0;
  uint32_t LogLayers = 0;
  /// SYSFLOW_FLAG_NO_LIBRARIES.
  bool RefusesLibraries = false;
  /// SYSFLOW_FLAG_MAKES_CODE and SYSFLOW_FLAG_CALLS_DLOPEN.
  bool MakesCode = false, CallsDlopen = false;
  /// In ascending order of site, then number.
  std::vector<State> States;
  std::vector<Landing> Landings;
  Row Start, Handler;
  std::vector<Split> Splits;
  std::vector<Context> Contexts;
  /// None for a static program.
  std::vector<Module> Modules;

  size_t nodeCount() const {
    return SYSFLOW_NODE_FIRST_STATE + States.size() + Landings.size();
  }
  /// Null for an address of the program's own.
  const Module *libraryAt(uint64_t Address) const;
  AllowedCalls calls() const;
  /// Takes away what the kernel refuses a program with modules.
  void limitMappings(AllowedCalls &Calls) const;
  bool hasFlow() const { return Layers & SYSWEIR_LAYER_FLOW; }
};

/// What the kernel knows a module by, as <linux/sysweir.h> defines it. The file
/// has been parsed as an Image. None if no module can be like it.
std::optional<Policy::Digest> digestOfCode(Bytes Contents);

struct Layer {
  uint32_t Bit;
  llvm::StringLiteral Name;
};
inline constexpr Layer AllLayers[] = {{SYSWEIR_LAYER_ORIGIN, "origin"},
                                      {SYSWEIR_LAYER_FLOW, "flow"},
                                      {SYSWEIR_LAYER_CFI, "cfi"}};

/// Fails if the policy is past one of the kernel's limits.
llvm::Expected<std::vector<uint8_t>> encodePolicy(const Policy &P);
llvm::Expected<Policy> decodePolicy(Bytes Section);

} // namespace sysweir

#endif
