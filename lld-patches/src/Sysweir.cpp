// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Puts a policy into the program.
//
// lld lays the program out and renders it as it always does, but for some spare
// program headers. The analysis reads that image, with the facts of the object
// files and the linker's own symbols and references. Only then is the policy's
// size known, so it goes after everything else, where it moves no address: the
// code that was analysed is the code that runs, but for what cfi fills in.

#include "Sysweir.h"
#include "AppendSections.h"
#include "Cfi.h"
#include "CheckRelocations.h"
#include "CollectFacts.h"
#include "Config.h"
#include "Driver.h"
#include "DynamicLink.h"
#include "InputFiles.h"
#include "Output.h"
#include "OutputSections.h"
#include "PipelineHook.h"
#include "Writer.h"
#include "lld/Common/ErrorHandler.h"
#include "lld/Common/Memory.h"
#include "sysweir/Analysis.h"
#include "sysweir/Errors.h"
#include "sysweir/Filter.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;
using namespace llvm::ELF;

namespace lld::elf {

static uint32_t layers;
static uint32_t logLayers;
static bool mayFallBack;
static SmallVector<StringRef, 0> denied;

static uint32_t layerNamed(StringRef name, StringRef option) {
  for (const sysweir::Layer &layer : sysweir::AllLayers)
    if (layer.Name == name)
      return layer.Bit;
  error(option + ": unknown layer '" + name + "'");
  return 0;
}

void readSysweirOptions(const opt::InputArgList &args) {
  StringRef level = args.getLastArgValue(OPT_sysweir, "none");
  // A level includes the layers before it.
  if (uint32_t last = level == "none" ? 0 : layerNamed(level, "--sysweir"))
    layers = last | (last - 1);
  // lld only renders the file, in memory.
  config->mmapOutputFile = false;
  mayFallBack = args.hasArg(OPT_sysweir_fallback);
  readDynamicOptions(args);
  // A partial link compiles bitcode before any level is known.
  if (layers || args.hasArg(OPT_relocatable))
    sysweir::installBackendPass();
  for (const opt::Arg *arg : args.filtered(OPT_sysweir_log))
    for (StringRef name : split(arg->getValue(), ','))
      logLayers |= layerNamed(name, "--sysweir-log");
  for (const opt::Arg *arg : args.filtered(OPT_sysweir_deny))
    denied.push_back(saver().save(StringRef(arg->getValue())));
}

static StringRef unsupportedOutput() {
  if (!config->is64 || !config->isLE ||
      (config->emachine != EM_X86_64 && config->emachine != EM_AARCH64))
    return "a program that is not x86-64 or little-endian AArch64";
  if (config->shared && !denied.empty())
    return "a shared library with a denial, which is its program's to make";
  if ((layers & SYSWEIR_LAYER_CFI) && config->emachine != EM_AARCH64)
    return "an x86-64 program with cfi";
  if ((layers & SYSWEIR_LAYER_CFI) && (config->shared || isDynamicProgram()))
    return "a shared library or a dynamic program with cfi: use -fsysweir=flow";
  if (config->oFormatBinary)
    return "raw binary output";
  return "";
}

void reserveSysweirPhdrs(SmallVector<PhdrEntry *, 0> &phdrs) {
  for (unsigned i = 0;
       layers && !config->shared && i < sparePhdrs(layers & SYSWEIR_LAYER_CFI);
       ++i)
    phdrs.push_back(make<PhdrEntry>(PT_NULL, 0));
}

static std::string objectAt(uint64_t address) {
  SmallVector<InputSection *, 0> storage;
  for (OutputSection *osec : outputSections)
    if (osec->flags & SHF_EXECINSTR)
      for (InputSection *sec : getInputSections(*osec, storage))
        if (address - sec->getVA() < sec->getSize())
          return lld::toString(sec->file);
  return "<internal>";
}

static Error fallBack(StringRef kept, ArrayRef<StringRef> lost, StringRef why,
                      Additions &added) {
  std::string names = join(lost, " and ");
  if (!mayFallBack)
    return sysweir::failure("cannot enforce " + names + ", because " + why +
                            "; ask for -fsysweir=" + kept +
                            ", or accept it with -fsysweir-fallback");
  warn("sysweir: enforcing " + kept + " without " + names + ", because " + why +
       "; -fsysweir=" + kept + " asks for that and silences this warning");
  for (StringRef layer : lost)
    added.dropped += layer.str() + '\0' + why.str() + '\0';
  return Error::success();
}

static Error checkLayers(StringRef flowObstacle, const sysweir::Policy &policy,
                         Additions &added) {
  if ((layers & SYSWEIR_LAYER_FLOW) && !policy.hasFlow()) {
    const StringRef lost[] = {"flow", "cfi"};
    return fallBack("origin", ArrayRef(lost, added.cfi ? 2 : 1), flowObstacle,
                    added);
  }
  if (added.cfi && !added.cfi->Obstacle.empty())
    return fallBack("flow", {"cfi"}, added.cfi->Obstacle, added);
  return Error::success();
}

static Error addDenial(sysweir::Arch arch, Additions &added) {
  auto grants = sysweir::parseDenial(arch, isDynamicProgram(), denied);
  if (!grants)
    return grants.takeError();
  Expected<sysweir::Filter> denial = sysweir::makeDenial(arch, *grants);
  if (!denial)
    return denial.takeError();
  return sysweir::encodeFilters(arch, *denial).moveInto(added.filter);
}

static Error addPolicy(const sysweir::Policy &policy, StringRef flowObstacle,
                       ArrayRef<std::string> warnings, Additions &added) {
  for (const std::string &warning : warnings)
    warn("sysweir: " + warning);
  if (Error e = checkLayers(flowObstacle, policy, added))
    return e;
  return sysweir::encodePolicy(policy).moveInto(added.sysflow);
}

static Error addDynamicLayers(ArrayRef<uint8_t> linked, Additions &added) {
  Expected<sysweir::Extraction> found =
      analyzeWithLibraries(linked, added.facts, layers, logLayers);
  if (!found)
    return found.takeError();
  if (!found->OriginObstacle.empty())
    return sysweir::failure("cannot enforce origin, because " +
                            found->OriginObstacle + "; ask for -fsysweir=none");
  if (!found->Waived.empty())
    found->LayerWarnings.emplace_back(
        "it may load plug-ins that the link cannot see, and the kernel will "
        "refuse them: "
        "once they are built, run sysembed embed --layers origin,flow on it");
  return addPolicy(found->Layers, found->FlowObstacle, found->LayerWarnings,
                   added);
}

static Error addStaticLayers(ArrayRef<uint8_t> linked, Additions &added) {
  // The analysis reads the same bytes as `sysembed why` will.
  Expected<sysweir::Facts> facts =
      sysweir::decodeFacts(arrayRefFromStringRef(added.facts));
  if (!facts)
    return facts.takeError();
  Expected<sysweir::Analysis> analysis =
      sysweir::Analysis::run(linked, *facts, logLayers);
  if (!analysis)
    return analysis.takeError();

  if (layers & SYSWEIR_LAYER_CFI) {
    if (Error e = analysis->planCfi(objectAt).moveInto(added.cfi))
      return e;
    added.cfi->Policy.OnlyLogs = logLayers & SYSWEIR_LAYER_CFI;
  }
  return addPolicy(analysis->policy(layers), analysis->flowObstacle(),
                   analysis->warnings(), added);
}

// A library gets only its facts, for the links of its programs.
static Error addLayers(ArrayRef<uint8_t> linked, Additions &added) {
  if (Error e = collectFacts().moveInto(added.facts))
    return e;
  if (Error e = config->shared       ? Error::success()
                : isDynamicProgram() ? addDynamicLayers(linked, added)
                                     : addStaticLayers(linked, added))
    return e;
  if (config->strip != StripPolicy::None)
    added.facts.clear();
  return Error::success();
}

static Expected<std::vector<uint8_t>> protect(ArrayRef<uint8_t> linked) {
  if (StringRef what = unsupportedOutput(); !what.empty())
    return sysweir::failure("cannot protect " + what);

  TimeTraceScope timed("Sysweir");
  Expected<sysweir::Image> image = sysweir::Image::parse(linked);
  if (!image)
    return image.takeError();
  Additions added;
  if (!denied.empty())
    if (Error e = addDenial(image->arch(), added))
      return std::move(e);
  if (layers)
    if (Error e = addLayers(linked, added))
      return std::move(e);
  return appendSections(linked, *image, std::move(added), config->maxPageSize);
}

static const ELFFileBase *findInstrumented() {
  if (config->ekind != ELF64LEKind || config->emachine != EM_AARCH64)
    return nullptr;
  for (const ELFFileBase *file : ctx.objectFiles) {
    auto obj = file->getObj<object::ELF64LE>();
    auto headers = file->getELFShdrs<object::ELF64LE>();
    StringRef names = CHECK(obj.getSectionStringTable(headers), file);
    for (const auto &header : headers)
      if (CHECK(obj.getSectionName(header, names), file) ==
          sysweir::CfiMarkerSection)
        return file;
  }
  return nullptr;
}

static Error finish(ArrayRef<uint8_t> linked) {
  if (config->relocatable)
    return writeOutput(linked);
  // Instrumented code would overwrite registers that the other code keeps.
  if (const ELFFileBase *stray =
          layers & SYSWEIR_LAYER_CFI ? nullptr : findInstrumented())
    return sysweir::failure(
        lld::toString(stray) +
        " was compiled with -fsysweir=cfi, so the link needs that too");
  if (Error e = checkRelocations())
    return e;
  if (!layers && denied.empty())
    return writeOutput(linked);
  Expected<std::vector<uint8_t>> file = protect(linked);
  if (!file)
    return file.takeError();
  // --fatal-warnings has made errors of the warnings.
  return errorCount() ? Error::success() : writeOutput(*file);
}

void writeSysweirOutput(MutableArrayRef<uint8_t> linked) {
  if (!config->relocatable && !config->oFormatBinary)
    finishDynamicFile(linked);
  handleAllErrors(finish(linked), [](const ErrorInfoBase &e) {
    error("sysweir: " + e.message());
  });
}

} // namespace lld::elf
