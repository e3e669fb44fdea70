// The lifter, and all that follows it. A program with facts goes the linker's
// way. Any other goes that of `sysembed extract`, as its own library and
// loader. What is no program is taken for instructions.

#include "Fuzz.h"
#include "sysweir/Analysis.h"
#include "sysweir/Extraction.h"
#include "target/Target.h"
#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;
using namespace sysweir;

static void analyzeLinked(Bytes Input, const Image &Program) {
  std::optional<Facts> Known = accepted(decodeFacts(Program.facts()));
  if (!Known)
    return;
  std::optional<Analysis> Result = accepted(Analysis::run(Input, *Known));
  if (!Result)
    return;
  Policy P = Result->policy(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW);
  if (std::optional<std::vector<uint8_t>> Section = accepted(encodePolicy(P)))
    require(accepted(decodePolicy(*Section)).has_value());
  if (!P.States.empty()) {
    uint32_t First = P.States.front().Number.value_or(0),
             Last = P.States.back().Number.value_or(0);
    Result->pathTo(Grant{"", Last});
    if (P.hasFlow())
      Result->pathBetween(First, Last);
  }
  if (Program.arch() == Arch::AArch64 && Program.cfiPolicy())
    accepted(Result->planCfi([](uint64_t) { return ""; }));
}

static void extractStock(Bytes Input) {
  static Scratch System;
  System.write("/usr/lib/libc.so.6", Input);
  ExtractionOptions Options;
  Options.ListsFunctions = true;
  Options.Layers = SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW;
  accepted(Extractor(cantFail(Root::open(System.path())))
               .extract(System.write("/program", Input), Options));
}

namespace {

/// Made once, as that takes far longer than decoding.
class Decoder {
public:
  explicit Decoder(uint16_t Kind)
      : File{{{0x7f, 'E', 'L', 'F', ELF::ELFCLASS64, ELF::ELFDATA2LSB},
              ELF::ET_EXEC,
              Kind,
              /*e_version=*/1,
              /*e_entry=*/0,
              offsetof(Contents, Segment),
              /*e_shoff=*/0,
              /*e_flags=*/0,
              sizeof(File.Header),
              sizeof(File.Segment),
              /*e_phnum=*/1},
             {ELF::PT_LOAD, ELF::PF_X, offsetof(Contents, Code), /*p_vaddr=*/0,
              /*p_paddr=*/0, sizeof(File.Code), sizeof(File.Code)}},
        Program(cantFail(
            Image::parse({reinterpret_cast<uint8_t *>(&File), sizeof(File)}))),
        Machine(cantFail(sysweir::Target::create(Program))) {}

  void decodeAll(Bytes Code) {
    Code = Code.take_front(File.Code.size());
    File.Code = {};
    copy(Code, File.Code.begin());
    for (uint64_t At = 0; At < Code.size();
         At += Machine->convention().InstructionAlignment) {
      AddressHints Found;
      Machine->decode(At, &Found);
      Machine->effectsOnControl(At);
      Machine->hiddenInputs(At);
      Machine->slotOfStub(At);
    }
  }

private:
  struct Contents {
    ELF::Elf64_Ehdr Header;
    ELF::Elf64_Phdr Segment;
    std::array<uint8_t, 256> Code;
  } File;
  Image Program;
  std::unique_ptr<sysweir::Target> Machine;
};

} // namespace

void fuzz(Bytes Input) {
  static Decoder X86(ELF::EM_X86_64), AArch64(ELF::EM_AARCH64);
  std::optional<Image> Program = accepted(Image::parse(Input));
  if (!Program) {
    X86.decodeAll(Input);
    AArch64.decodeAll(Input);
  } else if (Program->facts().empty()) {
    extractStock(Input);
  } else {
    analyzeLinked(Input, *Program);
  }
}
