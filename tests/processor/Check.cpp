// The interpreter against the processor.
//
//   check write ARCH SEED COUNT FILE   writes sequences for step.c
//   check compare ARCH FILE OUTPUT     interprets those that step.c ran
//
// Each prints a JSON object, whose "faults" say where the interpreter is wrong.

#include "Encodings.h"
#include "ir/Interpreter.h"
#include "sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace sysweir;

static ExitOnError OrExit("check: ");

namespace {

/// Sequences as a program, at the address where step.c maps them.
class Program : public Environment {
public:
  Program(Arch Kind, size_t Count)
      : File(sizeof(Headers) + Count * sizeof(sequence)),
        Parsed(parse(Kind, File)),
        Machine(OrExit(sysweir::Target::create(Parsed))) {}

  MutableArrayRef<sequence> sequences() {
    return {reinterpret_cast<sequence *>(&File[sizeof(Headers)]),
            (File.size() - sizeof(Headers)) / sizeof(sequence)};
  }
  uint64_t addressOf(const uint8_t *Cell) const {
    return CODE_ADDRESS + (Cell - &File[sizeof(Headers)]);
  }
  const sysweir::Target &machine() const { return *Machine; }
  bool isX86() const { return Parsed.arch() == Arch::X86_64; }
  Reg registers() const { return isX86() ? 16 : 32; }

  const CallingConvention &convention() const override {
    return Machine->convention();
  }
  ArrayRef<Block> blocks() const override { return {}; }
  void forEachInstruction(const Block &B, Consumer Use) const override {
    Use(Machine->effectsOnControl(B.Last), nullptr);
  }
  Value read(ValueDomain &, const Value &, const Operation &) const override {
    return {};
  }
  /// So that only a store which the interpreter has seen can change a slot.
  std::optional<FunctionFacts::Slot> privateSlotAt(int64_t) const override {
    return FunctionFacts::Slot{-(1 << 24), 1 << 25};
  }

private:
  struct Headers {
    ELF::Elf64_Ehdr File;
    ELF::Elf64_Phdr Segment;
  };

  static Image parse(Arch Kind, MutableArrayRef<uint8_t> File) {
    Headers H = {{{0x7f, 'E', 'L', 'F', ELF::ELFCLASS64, ELF::ELFDATA2LSB}}};
    H.File.e_type = ELF::ET_EXEC;
    H.File.e_machine = Kind == Arch::X86_64 ? ELF::EM_X86_64 : ELF::EM_AARCH64;
    H.File.e_phoff = sizeof(H.File);
    H.File.e_phentsize = sizeof(H.Segment);
    H.File.e_phnum = 1;
    uint64_t Size = File.size() - sizeof(H);
    H.Segment = {ELF::PT_LOAD, ELF::PF_X, sizeof(H), CODE_ADDRESS, 0,
                 Size,         Size};
    memcpy(File.data(), &H, sizeof(H));
    return OrExit(Image::parse(File));
  }

  std::vector<uint8_t> File;
  Image Parsed;
  std::unique_ptr<sysweir::Target> Machine;
};

class Writer {
public:
  Writer(Arch Kind, uint64_t Seed, size_t Count)
      : Code(Kind, Count), Llvm(Kind), Roll(Seed) {}

  json::Object write(raw_ostream &Out) {
    constexpr unsigned Tries = 6'000'000;
    std::map<unsigned, Opcode> Found = Llvm.explore(Roll, Tries);
    for (const auto &[Number, Op] : Found)
      sort(Op);
    size_t Turn = 0;
    for (sequence &S : Code.sequences()) {
      for (uint64_t &Word : S.start)
        Word = number();
      for (Reg R = 0; R < Code.registers(); ++R)
        if (R == Code.convention().StackPointer || Roll() % 2)
          S.start[R] = FRAME_END - 16 * (4 + Roll() % 24);
      S.start[FLAGS_WORD] = Roll() & (Code.isX86() ? 0x8c1 : 0xf0000000);
      // Each opcode has its turn. Those that compute or store have more.
      for (auto &Cell : S.cells) {
        unsigned Kind = Roll() % 4;
        fill(Cell, pick(Roll, Kind == 0   ? pick(Roll, Storing)
                              : Kind == 1 ? pick(Roll, Modelled)
                                          : All[Turn++ % All.size()]));
      }
      Out.write(reinterpret_cast<const char *>(&S), sizeof(S));
    }
    return json::Object{{"opcodes", Found.size()},
                        {"faults", std::move(Faults)}};
  }

private:
  using Samples = std::vector<Bytes>;

  uint64_t number() {
    uint64_t Edge = uint64_t(1) << pick(Roll, ArrayRef{7, 8, 15, 31, 32, 63});
    return pick(Roll,
                ArrayRef<uint64_t>{Roll() % 8, Roll() % 64, -(Roll() % 64),
                                   Edge - 1, Edge, -Edge, Roll()});
  }

  void fill(MutableArrayRef<uint8_t> Cell, Bytes Sample) const {
    constexpr uint8_t PushEs = 0x06;
    std::fill(copy(Sample, Cell.begin()), Cell.end(),
              Code.isX86() ? PushEs : 0);
  }

  /// Keeps the samples that stay in their cell.
  void sort(const Opcode &Op) {
    uint8_t(&Cell)[CELL_BYTES] = Code.sequences()[0].cells[0];
    uint64_t At = Code.addressOf(Cell);
    Samples Kept;
    bool IsModelled = false, MissesStore = false;
    for (Bytes Sample : Op.Samples) {
      fill(Cell, Sample);
      sysweir::Instruction I = Code.machine().decode(At);
      if (I.What != sysweir::Instruction::Plain &&
          (I.What != sysweir::Instruction::Branch || I.Target <= At + I.Size ||
           I.Target >= At + CELL_BYTES))
        continue;
      Kept.push_back(Sample);
      IsModelled |= !Code.machine().movesUnseen(At);
      Effects Steps = Code.machine().effects(At);
      // A probe of the stack has no effects: it stores what was there.
      MissesStore |= Op.MayStore &&
                     (!Steps.empty() || Code.machine().movesUnseen(At)) &&
                     none_of(Steps, [](const Operation &Step) {
                       return Step.What >= Operation::Store;
                     });
    }
    if (MissesStore)
      Faults.push_back((Op.Name + " may store, and no effect says so").str());
    if (Kept.empty())
      return;
    All.push_back(Kept);
    if (IsModelled)
      Modelled.push_back(Kept);
    if (Op.MayStore)
      Storing.push_back(Kept);
  }

  Program Code;
  Encodings Llvm;
  Dice Roll;
  std::vector<Samples> All, Modelled, Storing;
  json::Array Faults;
};

class Comparer {
public:
  Comparer(Arch Kind, StringRef Sequences)
      : Code(Kind, Sequences.size() / sizeof(sequence)), Llvm(Kind) {
    memcpy(Code.sequences().data(), Sequences.data(), Sequences.size());
  }

  json::Object compare(StringRef Output) {
    for (StringRef Line : split(Output.rtrim(), '\n')) {
      SmallVector<uint64_t> Numbers;
      for (StringRef Word : split(Line, ' '))
        Word.getAsInteger(16, Numbers.emplace_back());
      const sequence &S = Code.sequences()[Numbers[0]];
      if (&S != std::exchange(Current, &S))
        start(S);
      for (size_t I = 3; I < Numbers.size(); I += 2)
        Real[Numbers[I]] = Numbers[I + 1];
      if (Numbers.size() > 3 && Numbers.end()[-2] >= FRAME_WORD)
        Stored.insert(Llvm.decode(S.cells[Numbers[1]]).first);
      follow(S.cells[Numbers[1]], Numbers[2]);
    }
    json::Array Lines;
    for (auto &[Number, Text] : Faults)
      Lines.push_back(Text);
    return json::Object{{"instructions", Count},
                        {"opcodes", Ran.size()},
                        {"storing", Stored.size()},
                        {"faults", std::move(Lines)}};
  }

private:
  static bool isNearFrame(uint64_t Word) { return isInt<24>(Word - FRAME_END); }

  Value truth(uint64_t Word) {
    return isNearFrame(Word) ? Value::frame(int64_t(Word - FRAME_END))
                             : Domain->constant(Word);
  }

  void learnAll() {
    Known = {};
    for (Reg R = 0; R < Code.registers(); ++R)
      Known.Registers[R] = truth(Real[R]);
    for (int64_t At = 0; At < FRAME_BYTES; At += 8)
      Known.Slots.push_back(
          {At - FRAME_BYTES, 8, false, truth(Real[FRAME_WORD + At / 8])});
  }

  void start(const sequence &S) {
    copy(S.start, Real.begin());
    Domain.emplace();
    learnAll();
    for (Reg R = 0; R < Code.registers(); ++R)
      if ((&S - Code.sequences().data() + R) % 8 == 0 && !isNearFrame(Real[R]))
        Known.Registers[R] = ValueDomain::entryRegister(R);
  }

  /// In the low \p Size bytes.
  bool admits(const Value &V, uint64_t Word, unsigned Size = 8) const {
    auto Same = [&](uint64_t Other, unsigned Bytes) {
      return !((Word ^ Other) & maskTrailingOnes<uint64_t>(8 * Bytes));
    };
    if (V.What == Value::Frame)
      return Same(FRAME_END + V.Offset, Size);
    if (V.What != Value::Known && V.What != Value::LowByte)
      return true;
    Size = V.What == Value::LowByte ? 1 : Size;
    return any_of(V.Set->Constants,
                  [&](uint64_t C) { return Same(C, Size); }) ||
           any_of(registersIn(V.Set->Registers), [&](Reg R) {
             return Same(Current->start[R], std::min(Size, 4U));
           });
  }

  uint64_t relations() const {
    auto Bit = [&](int OnX86, int Else) {
      return bool(Real[FLAGS_WORD] >> (Code.isX86() ? OnX86 : Else) & 1);
    };
    bool Sign = Bit(7, 31), Zero = Bit(6, 30), Carry = Bit(0, 29),
         Overflow = Bit(11, 28);
    return Zero * Equal | (Carry == Code.isX86()) * Below |
           (Sign != Overflow) * Less | Sign * Negative;
  }

  std::string findFault(const sysweir::Instruction &I, uint64_t Arrived,
                        uint64_t At) const {
    bool Jumped =
        I.What == sysweir::Instruction::Branch && At + Arrived == I.Target;
    if (!Jumped && Arrived != I.Size)
      return "its length";
    if (!admits(Known.Registers[Outcome], Jumped))
      return "whether it branches";
    if (!admits(Known.Registers[Flags], relations()))
      return "the flags";
    // To the analysis, a signed return address is still that address.
    for (Reg R = 0; R < Code.registers(); ++R)
      if (!admits(Known.Registers[R], Real[R],
                  R == Code.convention().ReturnAddress ? 4 : 8))
        return formatv("register {0}", int(R));
    for (const MachineState::Slot &S : Known.Slots) {
      uint64_t Word = 0;
      if (S.Offset < -FRAME_BYTES || S.Offset + S.Size > 0)
        continue;
      memcpy(&Word, reinterpret_cast<const char *>(Real.end()) + S.Offset,
             S.Size);
      if (!admits(S.Held, Word, S.Size))
        return formatv("the slot at {0}", S.Offset);
    }
    return "";
  }

  void follow(Bytes Cell, uint64_t Arrived) {
    Block B;
    B.Last = Code.addressOf(Cell.data());
    Interpreter(Code, *Domain).execute(B, Known);
    auto [Number, Size] = Llvm.decode(Cell);
    Ran.insert(Number);
    ++Count;
    std::string Fault =
        findFault(Code.machine().decode(B.Last), Arrived, B.Last);
    if (!Fault.empty()) {
      Faults.try_emplace(Number,
                         formatv("{0} at {1:x}: {2}",
                                 toHex(Cell.take_front(Size)), B.Last, Fault));
      learnAll();
    }
    // A correct program reaches a private slot only by an address that the
    // interpreter can follow, and it leaves saved registers alone.
    for (Reg R = 0; R < Code.registers(); ++R)
      if (isNearFrame(Real[R]) != Known.Registers[R].isOnStack() ||
          !admits(Known.Registers[R], Real[R]))
        Known.Registers[R] = truth(Real[R]);
    for (MachineState::Slot &S : Known.Slots)
      S.IsSaved = false;
  }

  Program Code;
  Encodings Llvm;
  const sequence *Current = nullptr;
  std::array<uint64_t, STATE_WORDS> Real{};
  std::optional<ValueDomain> Domain;
  MachineState Known;
  uint64_t Count = 0;
  std::set<unsigned> Ran, Stored;
  /// The first of each opcode.
  std::map<unsigned, std::string> Faults;
};

} // namespace

static std::unique_ptr<MemoryBuffer> contents(const char *Path) {
  return OrExit(errorOrToExpected(MemoryBuffer::getFile(Path)));
}

int main(int, char **Words) {
  Arch Kind = StringRef(Words[2]) == "x86_64" ? Arch::X86_64 : Arch::AArch64;
  json::Value Result = nullptr;
  if (StringRef(Words[1]) == "write") {
    OrExit(writeToOutput(Words[5], [&](raw_ostream &Out) {
      Result =
          Writer(Kind, std::stoul(Words[3]), std::stoul(Words[4])).write(Out);
      return Error::success();
    }));
  } else {
    Result = Comparer(Kind, contents(Words[3])->getBuffer())
                 .compare(contents(Words[4])->getBuffer());
  }
  outs() << formatv("{0:2}\n", Result);
}
