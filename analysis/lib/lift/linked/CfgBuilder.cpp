// SPDX-License-Identifier: MIT
//
// Cuts a function's instructions into blocks, and joins those by edges.

#include "lift/linked/CfgBuilder.h"

using namespace llvm;

namespace sysweir {

bool isTailCall(const CodeMap &Map, const Function &F, uint64_t To) {
  return To != F.Entry && Map.startsFunction(To);
}

bool fallsThrough(const CodeMap &Map, const Function &F, uint64_t Address,
                  const Instruction &I) {
  uint64_t Next = Address + I.Size;
  switch (I.What) {
  case Instruction::Plain:
  case Instruction::Branch:
  case Instruction::ForeignSyscall:
    return true;
  case Instruction::Breakpoint: {
    // The linker pads code with these too.
    const Layout::Symbol *Sized = Map.sizedFunctionAt(Address);
    if (Sized)
      return Next < Sized->Address + Sized->Size;
    return !Map.chunksIn({Address, Next}).empty();
  }
  case Instruction::Trap:
    return F.Compiled && !F.hasFactsAt(Address);
  default:
    return false;
  }
}

ArrayRef<uint64_t> sideExits(const Function &F, uint64_t Address,
                             const Instruction &I) {
  const FunctionFacts::Jump *Known =
      F.Compiled ? F.Compiled->jumpAt(Address) : nullptr;
  if (!Known || I.What == Instruction::IndirectJump)
    return {};
  return Known->Targets;
}

namespace {

class CfgBuilder {
public:
  CfgBuilder(const CodeMap &Map, const LiftedProgram &Program,
             const DecodedFunction &D, Function &F)
      : Map(Map), Program(Program), D(D), F(F) {}
  void run();

private:
  uint32_t blockAt(uint64_t Address);
  uint32_t addEdgeBlock(Block::Kind What, uint64_t From, Function *Callee);
  void addEdge(Block &From, uint64_t To);
  uint32_t hubOfUnresolvedJumps(uint64_t From);
  void endWithIndirectJump(Block &B);
  Block complete(Block B);

  const CodeMap &Map;
  const LiftedProgram &Program;
  const DecodedFunction &D;
  Function &F;
  DenseMap<uint64_t, uint32_t> Numbers;
  std::optional<uint32_t> Hub;
};

uint32_t CfgBuilder::blockAt(uint64_t Address) {
  auto [Known, IsNew] = Numbers.try_emplace(Address, F.Blocks.size());
  if (IsNew)
    F.Blocks.emplace_back().Code = {Address, Address};
  return Known->second;
}

uint32_t CfgBuilder::addEdgeBlock(Block::Kind What, uint64_t From,
                                  Function *Callee) {
  F.Blocks.push_back({What, false, !Callee, {}, From, Callee});
  return F.Blocks.size() - 1;
}

void CfgBuilder::addEdge(Block &From, uint64_t To) {
  Function *Callee =
      isTailCall(Map, F, To) ? Program.ByEntry.lookup(To) : nullptr;
  if (Callee)
    From.Successors.push_back(addEdgeBlock(Block::TailCall, From.Last, Callee));
  else if (D.Decoded.contains(To))
    From.Successors.push_back(blockAt(To));
}

/// An unresolved jump may be a tail call or a return, or go anywhere in the
/// function.
uint32_t CfgBuilder::hubOfUnresolvedJumps(uint64_t From) {
  if (Hub)
    return *Hub;
  SmallVector<uint32_t, 2> All = {addEdgeBlock(Block::TailCall, From, nullptr),
                                  addEdgeBlock(Block::Return, From, nullptr)};
  for (uint64_t To : concat<const uint64_t>(D.Everywhere, D.Labels))
    if (D.Decoded.contains(To))
      All.push_back(blockAt(To));
  Hub = addEdgeBlock(Block::Plain, From, nullptr);
  F.Blocks[*Hub].Successors = std::move(All);
  return *Hub;
}

void CfgBuilder::endWithIndirectJump(Block &B) {
  const FunctionFacts::Jump *Known =
      F.Compiled ? F.Compiled->jumpAt(B.Last) : nullptr;
  if (!Known) {
    B.What = Block::UnresolvedJump;
    B.Successors.push_back(hubOfUnresolvedJumps(B.Last));
    return;
  }
  if (Known->Targets.empty())
    B.What = Block::TailCall;
  for (uint64_t To : Known->Targets)
    if (F.Compiled->Extent.contains(To))
      addEdge(B, To);
}

/// By value, because new blocks move the old ones.
Block CfgBuilder::complete(Block B) {
  Instruction I;
  do {
    B.Last = B.Code.End;
    I = D.Decoded.lookup(B.Last);
    B.Code.End += I.Size;
  } while (I.What != Instruction::Branch && fallsThrough(Map, F, B.Last, I) &&
           D.Decoded.contains(B.Code.End) && !D.Leaders.contains(B.Code.End));

  switch (I.What) {
  case Instruction::Jump:
  case Instruction::Branch:
    addEdge(B, I.Target);
    break;
  case Instruction::Call:
    B.What = Block::Call;
    B.Callee = Program.ByEntry.lookup(I.Target);
    break;
  case Instruction::IndirectCall:
    B.What = Block::Call;
    B.CallsAnything = I.Target || !F.hasFactsAt(B.Last);
    break;
  case Instruction::Syscall:
    B.What = Block::Syscall;
    break;
  case Instruction::Return:
    B.What = Block::Return;
    break;
  case Instruction::IndirectJump:
    endWithIndirectJump(B);
    break;
  default:
    break;
  }

  for (uint64_t To : sideExits(F, B.Last, I))
    addEdge(B, To);
  if ((fallsThrough(Map, F, B.Last, I) || D.Continuing.contains(B.Last)) &&
      !(F.Compiled && B.Code.End == F.Compiled->Extent.End))
    addEdge(B, B.Code.End);
  return B;
}

void CfgBuilder::run() {
  blockAt(F.Entry);
  for (uint64_t Label : D.Labels) {
    uint32_t Number = blockAt(Label);
    F.Blocks[Number].IsLabel = true;
  }
  for (size_t Number = 0; Number < F.Blocks.size(); ++Number) {
    if (D.Decoded.contains(F.Blocks[Number].Code.Begin)) {
      Block Whole = complete(F.Blocks[Number]);
      F.Blocks[Number] = std::move(Whole);
    }
  }
}

} // namespace

void buildCfg(const CodeMap &Map, const LiftedProgram &Program,
              const DecodedFunction &D, Function &F) {
  CfgBuilder(Map, Program, D, F).run();
}

} // namespace sysweir
