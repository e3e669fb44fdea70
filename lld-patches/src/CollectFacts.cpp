// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Gathers what the linker knows, and relocates what the compiler recorded.
//
// The unit of data is the chunk: an input section, since C cannot get from one
// to another by arithmetic. Where programs do just that, as in .init_array or a
// section with __start_ and __stop_ symbols, the output section is one chunk.

#include "CollectFacts.h"
#include "Config.h"
#include "InputFiles.h"
#include "OutputSections.h"
#include "SymbolTable.h"
#include "Symbols.h"
#include "SyntheticSections.h"
#include "lld/Common/ErrorHandler.h"
#include "sysweir/Errors.h"
#include "sysweir/Facts.h"

using namespace llvm;
using namespace llvm::ELF;
using llvm::object::ELF64LE;
using sysweir::Layout;
using sysweir::Range;

namespace lld::elf {

static bool isCode(const SectionBase &sec) { return sec.flags & SHF_EXECINSTR; }

static bool isOneChunk(const OutputSection &osec) {
  return !isCode(osec) &&
         !is_contained({".data", ".rodata", ".data.rel.ro", ".bss"}, osec.name);
}

static Range rangeOf(const OutputSection &osec) {
  // .tbss takes no room, so its addresses are the next section's.
  bool isPhantom = (osec.flags & SHF_TLS) && osec.type == SHT_NOBITS;
  return {osec.addr, osec.addr + (isPhantom ? 0 : osec.size)};
}

static Range rangeOf(const InputSection &sec) {
  return {sec.getVA(), sec.getVA() + sec.getSize()};
}

// Null if the symbol is absent, absolute, discarded or not loaded.
static const Defined *placed(const Symbol &sym) {
  const auto *d = dyn_cast<Defined>(&sym);
  if (!d || !d->section ||
      (!isa<OutputSection>(d->section) && !d->section->isLive()))
    return nullptr;
  const OutputSection *osec = d->section->getOutputSection();
  return osec && (osec->flags & SHF_ALLOC) && osec->name != ".eh_frame"
             ? d
             : nullptr;
}

// Sections like .data.table.1, which the programmer named and may walk from one
// to the next, and for each output section the range that they span.
static DenseSet<const SectionBase *> namedByHand;
static DenseMap<const OutputSection *, Range> spanNamedByHand;

static void noteIfNamedByHand(const Symbol &sym) {
  const Defined *d = placed(sym);
  const auto *sec = d ? dyn_cast<InputSection>(d->section) : nullptr;
  if (!sec || !d->isObject() || isCode(*sec) || isa<SyntheticSection>(sec) ||
      sym.getName().starts_with(".L"))
    return;
  StringRef name = sec->name;
  if (name.ends_with(sym.getName()) || name == sec->getParent()->name ||
      is_contained({".data.rel", ".data.rel.local", ".data.rel.ro.local"},
                   name))
    return;
  namedByHand.insert(sec);
  Range own = rangeOf(*sec);
  Range &span =
      spanNamedByHand.try_emplace(sec->getParent(), own).first->second;
  span = {std::min(span.Begin, own.Begin), std::max(span.End, own.End)};
}

// All that can be reached from a symbol. Empty if that holds nothing of
// interest.
static Range extentOf(const Defined &d) {
  const OutputSection &osec = *d.section->getOutputSection();
  if (isOneChunk(osec))
    return rangeOf(osec);
  if (const auto *merged = dyn_cast<MergeInputSection>(d.section))
    return (merged->flags & SHF_STRINGS) ? Range()
                                         : rangeOf(*merged->getParent());
  const auto *sec = dyn_cast<InputSection>(d.section);
  if (namedByHand.contains(sec))
    return spanNamedByHand.lookup(&osec);
  if (sec && sec->getSize())
    return rangeOf(*sec);
  // A marker, such as etext, or the bounds of an absent .init_array.
  return osec.name == ".text" && !sec ? Range() : rangeOf(osec);
}

static bool isGotRelocation(RelType type) {
  if (config->emachine == EM_X86_64)
    return is_contained(
        {R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX}, type);
  return is_contained({R_AARCH64_ADR_GOT_PAGE, R_AARCH64_LD64_GOT_LO12_NC,
                       R_AARCH64_LD64_GOTPAGE_LO15, R_AARCH64_GOT_LD_PREL19},
                      type);
}

static bool isOffsetFromPlace(RelType type) {
  if (config->emachine == EM_X86_64)
    return isGotRelocation(type) ||
           is_contained({R_X86_64_PC32, R_X86_64_PLT32, R_X86_64_PC64}, type);
  return is_contained({R_AARCH64_PREL32, R_AARCH64_PREL64, R_AARCH64_PLT32},
                      type);
}

// Only the loader knows which definition it means.
static std::optional<sysweir::Import> importOf(const Symbol &sym,
                                               int64_t addend) {
  if (!sym.isPreemptible || !sym.dynsymIndex)
    return std::nullopt;
  return sysweir::Import{sym.dynsymIndex, int32_t(addend)};
}

static void addReference(Layout &layout, const InputSection &sec,
                         const ELF64LE::Rela &rel) {
  const Symbol &sym = sec.file->getRelocTargetSym(rel);
  RelType type = rel.getType(false);
  Layout::Reference ref = {sec.getVA(rel.r_offset),
                           0,
                           {},
                           isGotRelocation(type) ? Layout::Reference::Indirect
                                                 : Layout::Reference::Direct};
  // In a program the linker has put other instructions in its place.
  if (config->shared &&
      is_contained<RelType>({R_X86_64_TLSDESC_CALL, R_AARCH64_TLSDESC_CALL},
                            type))
    return layout.References.push_back(
        {ref.Place, 0, {}, Layout::Reference::TlsCall});
  int64_t addend = rel.r_addend;
  // An x86 instruction counts from its end, which is mostly the field's.
  if (isOffsetFromPlace(type) && isCode(sec) && config->emachine == EM_X86_64)
    addend += 4;

  const Defined *d = placed(sym);
  if (std::optional<sysweir::Import> named = importOf(sym, addend)) {
    bool isOffset = isOffsetFromPlace(type) && !isCode(sec);
    layout.References.push_back(
        {ref.Place, named->address(), named->extent(),
         isOffset ? Layout::Reference::Inexact : ref.What});
    // The program may walk from it to its neighbours.
    if (!d || !namedByHand.contains(d->section))
      return;
  }
  if (!d)
    return;
  ref.Extent = extentOf(*d);
  if (ref.Extent.Begin == ref.Extent.End)
    return;

  // The addend may lie outside the section, which a merged one does not allow.
  if (const auto *merged = dyn_cast<MergeInputSection>(d->section);
      merged && d->isSection() && uint64_t(addend) >= merged->content().size())
    addend = 0;
  ref.Target = d->isTls() ? ref.Extent.Begin : d->getVA(addend);

  if (isCode(*d->section) && isa<OutputSection>(d->section)) {
    // The bounds of a section of functions.
    ref.What = Layout::Reference::Inexact;
  } else if (isCode(*d->section) && isOffsetFromPlace(type) && !isCode(sec)) {
    // The entry counts from the start of its table, somewhere in this section.
    ref.What = Layout::Reference::Inexact;
    ref.Extent =
        d->isSection()
            ? Range{std::max(ref.Extent.Begin, ref.Target - rel.r_offset),
                    std::min(ref.Extent.End, ref.Target + 1)}
            : Range{d->getVA(), d->getVA() + 1};
    if (ref.Extent.Begin >= ref.Extent.End)
      return;
  } else if (isCode(*d->section) && !ref.Extent.contains(ref.Target)) {
    ref.Target = d->getVA();
  }
  layout.References.push_back(ref);
}

static Error addSections(Layout &layout) {
  SmallVector<InputSection *, 0> storage;
  for (OutputSection *osec : outputSections) {
    if (!(osec->flags & SHF_ALLOC))
      continue;
    if (isOneChunk(*osec))
      layout.Chunks.push_back(rangeOf(*osec));
    for (InputSection *sec : getInputSections(*osec, storage)) {
      if (!isOneChunk(*osec))
        layout.Chunks.push_back(rangeOf(*sec));
      if (isa<SyntheticSection>(sec))
        continue;
      RelsOrRelas<ELF64LE> rels =
          sec->relsOrRelas<ELF64LE>(/*supportsCrel=*/false);
      if (!rels.rels.empty())
        return sysweir::failure(
            lld::toString(sec) +
            ": relocations without addends are not supported");
      for (const ELF64LE::Rela &rel : rels.relas)
        addReference(layout, *sec, rel);
    }
  }
  erase_if(layout.Chunks, [](Range chunk) { return chunk.Begin == chunk.End; });
  return Error::success();
}

static void addSymbol(Layout &layout, const Symbol &sym) {
  const Defined *d = placed(sym);
  StringRef name = sym.getName();
  if (d && d->isObject() &&
      (name.starts_with("_ZTV") || name.starts_with("_ZTC")))
    return layout.Symbols.push_back(
        {d->getVA(), d->size, Layout::Symbol::Vtable, ""});
  bool isMapping = name.starts_with("$x") || name.starts_with("$d");
  if (!d || !isa<InputSection>(d->section) || !isCode(*d->section) ||
      d->isSection() || (isMapping && d->type == STT_NOTYPE) ||
      name.starts_with(".L"))
    return;
  Layout::Symbol::Kind kind = d->isFunc()     ? Layout::Symbol::Function
                              : d->isObject() ? Layout::Symbol::Object
                                              : Layout::Symbol::Label;
  layout.Symbols.push_back({d->getVA(), d->size, kind, name.str()});
}

static Expected<Layout> collectLayout() {
  Layout layout;
  std::vector<Symbol *> symbols = symtab.getSymbols().vec();
  for (ELFFileBase *file : ctx.objectFiles)
    append_range(symbols, file->getLocalSymbols());
  for (const Symbol *sym : symbols) {
    addSymbol(layout, *sym);
    noteIfNamedByHand(*sym);
  }
  if (Error e = addSections(layout))
    return std::move(e);

  stable_sort(layout.Symbols,
              [](auto &a, auto &b) { return a.Address < b.Address; });
  stable_sort(layout.Chunks,
              [](auto &a, auto &b) { return a.Begin < b.Begin; });
  stable_sort(layout.References,
              [](auto &a, auto &b) { return a.Place < b.Place; });
  return layout;
}

// A symbol just past its data, like __stop_set, must not name the next chunk.
// One byte less still overlaps every pointer that is reached through it.
static uint64_t addressInFacts(const Symbol &sym, int64_t addend) {
  if (std::optional<sysweir::Import> named = importOf(sym, addend))
    return named->address();
  const Defined *d = placed(sym);
  if (!d)
    return 0;
  if (isCode(*d->section))
    return isa<InputSection>(d->section) ? d->getVA(addend) : 0;
  const auto *sec = dyn_cast<InputSection>(d->section);
  if (!isOneChunk(*d->section->getOutputSection()) && !(sec && sec->getSize()))
    return 0;
  Range extent = extentOf(*d);
  if (extent.Begin == extent.End)
    return 0;
  return std::clamp(d->getVA(addend), extent.Begin, extent.End - 1);
}

// The section has SHF_EXCLUDE, so lld has left it as it is in the file.
static Error appendObjectFacts(std::string &out, const ELFFileBase &file) {
  object::ELFFile<ELF64LE> obj = file.getObj<ELF64LE>();
  ArrayRef<ELF64LE::Shdr> headers = file.getELFShdrs<ELF64LE>();
  StringRef names = CHECK(obj.getSectionStringTable(headers), &file);
  auto isFacts = [&](const ELF64LE::Shdr &header) {
    return CHECK(obj.getSectionName(header, names), &file) ==
           sysweir::ObjectFactsSection;
  };
  auto damaged = [&](const Twine &how) {
    return sysweir::failure(lld::toString(&file) + ":(" +
                            sysweir::ObjectFactsSection + "): " + how);
  };

  for (const ELF64LE::Shdr &header : headers) {
    if (!isStaticRelSecType(header.sh_type) ||
        header.sh_info >= headers.size() || !isFacts(headers[header.sh_info]))
      continue;
    if (header.sh_type != SHT_RELA)
      return damaged("only SHT_RELA relocations are supported");
    std::string units =
        toStringRef(
            CHECK(obj.getSectionContents(headers[header.sh_info]), &file))
            .str();
    ArrayRef<ELF64LE::Rela> rels = CHECK(obj.relas(header), &file);
    for (const ELF64LE::Rela &rel : rels) {
      if (units.size() < sizeof(uint64_t) ||
          rel.r_offset > units.size() - sizeof(uint64_t))
        return damaged("a relocation is out of bounds");
      support::endian::write64le(
          &units[rel.r_offset],
          addressInFacts(file.getRelocTargetSym(rel), rel.r_addend));
    }
    if (Error e =
            sysweir::decodeFacts(arrayRefFromStringRef(units)).takeError())
      return damaged(llvm::toString(std::move(e)));
    out += units;
  }
  return Error::success();
}

Expected<std::string> collectFacts() {
  Expected<Layout> layout = collectLayout();
  if (!layout)
    return layout.takeError();
  std::string out = sysweir::encodeLayout(*layout);
  for (const ELFFileBase *file : ctx.objectFiles)
    if (Error e = appendObjectFacts(out, *file))
      return std::move(e);
  return out;
}

} // namespace lld::elf
