// The lifter, and all that follows it. A program with facts goes the linker's
// way. Any other goes that of `sysembed extract`, as its own library and
// loader.

#include "Fuzz.h"
#include "sysweir/Analysis.h"
#include "sysweir/Extraction.h"

using namespace llvm;
using namespace sysweir;

static void analyzeLinked(const Image &Program) {
  std::optional<Facts> Known = accepted(decodeFacts(Program.facts()));
  if (!Known)
    return;
  std::optional<Analysis> Result = accepted(Analysis::run(Program, *Known));
  if (!Result)
    return;
  Policy P = Result->policy(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW, 0);
  if (std::optional<std::vector<uint8_t>> Section = accepted(encodePolicy(P)))
    require(accepted(decodePolicy(*Section)).has_value());
  if (!P.States.empty()) {
    uint32_t First = P.States.front().Number.value_or(0),
             Last = P.States.back().Number.value_or(0);
    Result->pathTo(Last);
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
  accepted(Extractor(cantFail(Root::open(System.path())))
               .extract(System.write("/program", Input), Options));
}

void fuzz(Bytes Input) {
  std::optional<Image> Program = accepted(Image::parse(Input));
  if (Program && !Program->facts().empty())
    analyzeLinked(*Program);
  else if (Program)
    extractStock(Input);
}
