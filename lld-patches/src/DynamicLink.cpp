// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A program names the loader in its sysroot, so that it runs where it was
// built. That path is written last, over the usual one, into a field of a fixed
// size. So it changes neither the layout nor the build ID, and an image that
// puts the usual one back is the same wherever it was built.

#include "DynamicLink.h"
#include "Config.h"
#include "Driver.h"
#include "InputFiles.h"
#include "OutputSections.h"
#include "SyntheticSections.h"
#include "Writer.h"
#include "lld/Common/Memory.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace llvm::ELF;

namespace lld::elf {

static StringRef loader;
static bool namesLoader;
static SmallVector<StringRef, 0> rpathLinks;

void readDynamicOptions(const opt::InputArgList &args) {
  constexpr size_t fieldSize = 255;
  loader = saver().save(args.getLastArgValue(OPT_sysweir_loader));
  // The first is the driver's.
  namesLoader =
      !loader.empty() && args.getAllArgValues(OPT_dynamic_linker).size() == 1;
  if (namesLoader) {
    std::string field = config->dynamicLinker.str();
    field.resize(std::max({fieldSize, field.size(), loader.size()}));
    config->dynamicLinker = saver().save(field);
  }
  // lld itself ignores them.
  for (const opt::Arg *arg : args)
    if (arg->getSpelling().ltrim('-').starts_with("rpath-link"))
      saver().save(StringRef(arg->getValue())).split(rpathLinks, ':');
}

bool isDynamicProgram() {
  return !config->shared && !config->dynamicLinker.empty();
}

void finishDynamicFile(MutableArrayRef<uint8_t> linked) {
  for (const PhdrEntry *phdr : mainPart->phdrs) {
    MutableArrayRef<uint8_t> rest =
        linked.drop_front(std::min<size_t>(phdr->p_offset, linked.size()));
    if (phdr->p_type == PT_INTERP && namesLoader) {
      std::fill_n(rest.begin(), phdr->p_filesz, 0);
      copy(loader, rest.begin());
    }
    // A library's digest has whole pages, and strip clears lld's padding.
    if (config->shared && config->zSeparate != SeparateSegmentKind::None &&
        phdr->p_type == PT_LOAD && (phdr->p_flags & PF_X))
      for (uint8_t &byte :
           rest.drop_front(phdr->p_filesz)
               .take_front(offsetToAlignment(phdr->p_offset + phdr->p_filesz,
                                             Align(config->maxPageSize))))
        byte = 0;
  }
}

Expected<sysweir::Extraction> analyzeWithLibraries(ArrayRef<uint8_t> linked,
                                                   StringRef facts,
                                                   uint32_t layers,
                                                   uint32_t logLayers) {
  if (loader.empty())
    return sysweir::failure(
        "cannot protect a dynamic program without --sysweir-loader");
  Expected<sysweir::Root> machine = sysweir::Root::open("/");
  if (!machine)
    return machine.takeError();
  sysweir::ExtractionOptions options;
  options.Layers = layers;
  options.LogLayers = logLayers;
  // What this machine has installed is no plug-in of the program's.
  options.Libraries.emplace();
  sysweir::LinkInputs &inputs = options.Link.emplace();
  inputs = {linked, arrayRefFromStringRef(facts), machine->locate(loader)};
  for (StringRef directory :
       concat<const StringRef>(rpathLinks, config->searchPaths))
    inputs.Directories.push_back(machine->locate(directory));
  for (const SharedFile *file : ctx.sharedFiles) {
    std::string path = machine->locate(file->getName());
    inputs.Directories.push_back(sys::path::parent_path(path).str());
    inputs.Libraries.emplace(file->soName, path);
  }
  std::string output = machine->locate(config->outputFile);
  return sysweir::Extractor(std::move(*machine)).extract(output, options);
}

} // namespace lld::elf
