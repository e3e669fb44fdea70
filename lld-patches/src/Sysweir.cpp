// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Puts a policy into the program.
//
// lld lays the program out and renders it as it always does, but for two spare
// program headers. The analysis reads that image, with the facts of the object
// files and the linker's own symbols and references. Only then is the policy's
// size known, so it goes after everything else, where it moves no address: the
// code that was analysed is byte for byte the code that runs.

#include "Sysweir.h"
#include "AppendSections.h"
#include "CollectFacts.h"
#include "Config.h"
#include "Driver.h"
#include "InputFiles.h"
#include "PipelineHook.h"
#include "Writer.h"
#include "lld/Common/ErrorHandler.h"
#include "lld/Common/Memory.h"
#include "sysweir/Analysis.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace llvm::ELF;

namespace lld::elf {

static uint32_t layers;
static uint32_t logLayers;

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
  if (uint32_t last = level == "none" ? 0 : layerNamed(level, "--sysweir")) {
    layers = last | (last - 1);
    sysweir::installBackendPass();
  }
  for (const opt::Arg *arg : args.filtered(OPT_sysweir_log))
    for (StringRef name : split(arg->getValue(), ','))
      logLayers |= layerNamed(name, "--sysweir-log");
}

static StringRef unsupportedOutput() {
  if (!config->is64 || !config->isLE ||
      (config->emachine != EM_X86_64 && config->emachine != EM_AARCH64))
    return "a program that is not x86-64 or little-endian AArch64";
  if (config->shared)
    return "a shared library";
  if (!ctx.sharedFiles.empty() || !config->dynamicLinker.empty())
    return "a dynamically linked program";
  if (config->oFormatBinary)
    return "raw binary output";
  return "";
}

void reserveSysweirPhdrs(SmallVector<PhdrEntry *, 0> &phdrs) {
  for (unsigned i = 0; layers && i < sparePhdrs; ++i)
    phdrs.push_back(make<PhdrEntry>(PT_NULL, 0));
}

static Expected<std::vector<uint8_t>> protect(ArrayRef<uint8_t> linked) {
  if (StringRef what = unsupportedOutput(); !what.empty())
    return sysweir::failure("cannot protect " + what);

  Expected<sysweir::Image> image = sysweir::Image::parse(linked);
  if (!image)
    return image.takeError();
  // The analysis reads the same bytes as `sysembed why` will.
  Expected<std::string> encodedFacts = collectFacts();
  if (!encodedFacts)
    return encodedFacts.takeError();
  Expected<sysweir::Facts> facts =
      sysweir::decodeFacts(arrayRefFromStringRef(*encodedFacts));
  if (!facts)
    return facts.takeError();
  Expected<sysweir::Analysis> analysis = sysweir::Analysis::run(*image, *facts);
  if (!analysis)
    return analysis.takeError();

  for (const std::string &warning : analysis->warnings())
    warn("sysweir: " + warning);
  sysweir::Policy policy = analysis->policy(layers, logLayers);
  if (policy.Layers != layers)
    warn("sysweir: enforcing origin without flow, because " +
         analysis->flowObstacle() +
         "; -fsysweir=origin asks for that and silences this warning");

  Expected<std::vector<uint8_t>> section = sysweir::encodePolicy(policy);
  if (!section)
    return section.takeError();
  if (config->strip != StripPolicy::None)
    encodedFacts->clear();
  return appendSections(linked, *section, arrayRefFromStringRef(*encodedFacts),
                        config->maxPageSize);
}

std::vector<uint8_t> addSysweirPolicy(ArrayRef<uint8_t> linked) {
  std::vector<uint8_t> file;
  if (layers && !config->relocatable)
    if (Error e = protect(linked).moveInto(file))
      error("sysweir: " + llvm::toString(std::move(e)));
  return file;
}

} // namespace lld::elf
