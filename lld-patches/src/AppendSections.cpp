// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Adds the policies and the facts to a file that lld has just written, and that
// therefore ends with its section headers.

#include "AppendSections.h"
#include "sysweir/Errors.h"
#include "sysweir/Facts.h"
#include "llvm/Object/ELF.h"
#include <linux/sysweir.h>

using namespace llvm;
using namespace llvm::ELF;
using llvm::object::ELF64LE;

namespace lld::elf {

constexpr uint64_t alignment = 8;

static uint64_t append(std::vector<uint8_t> &file, const void *data,
                       size_t size) {
  uint64_t offset = alignTo(file.size(), alignment);
  file.resize(offset + size);
  std::copy_n(static_cast<const uint8_t *>(data), size, &file[offset]);
  return offset;
}

static uint64_t firstFreePage(ArrayRef<ELF64LE::Phdr> phdrs,
                              uint64_t pageSize) {
  uint64_t end = 0;
  for (const ELF64LE::Phdr &phdr : phdrs)
    if (phdr.p_type == PT_LOAD)
      end = std::max<uint64_t>(end, phdr.p_vaddr + phdr.p_memsz);
  return alignTo(end, pageSize);
}

static ELF64LE::Phdr phdrOver(uint32_t type, const ELF64LE::Shdr &first,
                              const ELF64LE::Shdr &last, uint64_t align) {
  ELF64LE::Phdr phdr = {};
  phdr.p_type = type;
  phdr.p_flags = PF_R;
  phdr.p_offset = first.sh_offset;
  phdr.p_vaddr = phdr.p_paddr = first.sh_addr;
  phdr.p_memsz = last.sh_addr + last.sh_size - first.sh_addr;
  phdr.p_filesz = phdr.p_memsz;
  phdr.p_align = align;
  return phdr;
}

static void applyEdits(std::vector<uint8_t> &file,
                       ArrayRef<ELF64LE::Phdr> phdrs,
                       const sysweir::CfiPlan &plan) {
  for (const ELF64LE::Phdr &phdr : phdrs)
    if (phdr.p_type == PT_LOAD)
      for (auto [address, word] :
           make_range(plan.Edits.lower_bound(phdr.p_vaddr),
                      plan.Edits.lower_bound(phdr.p_vaddr + phdr.p_filesz)))
        support::endian::write32le(
            &file[address - phdr.p_vaddr + phdr.p_offset], word);
}

Expected<std::vector<uint8_t>>
appendSections(ArrayRef<uint8_t> linked, Additions added, uint64_t pageSize) {
  auto obj = cantFail(object::ELFFile<ELF64LE>::create(toStringRef(linked)));
  ELF64LE::Ehdr header = obj.getHeader();
  std::vector<ELF64LE::Shdr> sections = cantFail(obj.sections()).vec();
  std::vector<ELF64LE::Phdr> phdrs = cantFail(obj.program_headers()).vec();
  if (sections.size() + 5 >= SHN_LORESERVE)
    return sysweir::failure("too many output sections");

  std::vector<uint8_t> file = linked.take_front(header.e_shoff).vec();
  std::string names = cantFail(obj.getSectionStringTable(sections)).str();
  auto addSection = [&](StringRef name,
                        ArrayRef<uint8_t> contents) -> ELF64LE::Shdr & {
    ELF64LE::Shdr &section = sections.emplace_back(ELF64LE::Shdr{});
    section.sh_name = names.size();
    names.append(name).push_back('\0');
    section.sh_type = SHT_PROGBITS;
    section.sh_offset = append(file, contents.data(), contents.size());
    section.sh_size = contents.size();
    section.sh_addralign = alignment;
    return section;
  };
  uint64_t bias = firstFreePage(phdrs, pageSize) -
                  alignDown(alignTo(file.size(), alignment), pageSize);
  auto addLoaded = [&](StringRef name, ArrayRef<uint8_t> contents) {
    ELF64LE::Shdr &section = addSection(name, contents);
    section.sh_flags = SHF_ALLOC;
    section.sh_addr = section.sh_offset + bias;
    return section;
  };

  MutableArrayRef<ELF64LE::Phdr> spare =
      MutableArrayRef(phdrs).take_back(sparePhdrs(added.cfi.has_value()));
  ELF64LE::Shdr sysflow = addLoaded(".sysflow", added.sysflow);
  spare[1] = phdrOver(PT_SYSWEIR_FLOW, sysflow, sysflow, alignment);
  // Loaded, so that no strip tool takes it away.
  if (!added.dropped.empty())
    addLoaded(sysweir::DroppedSection, arrayRefFromStringRef(added.dropped));
  if (added.cfi && added.cfi->Obstacle.empty()) {
    Expected<std::vector<uint8_t>> encoded =
        sysweir::encodeCfi(added.cfi->Policy);
    if (!encoded)
      return encoded.takeError();
    ELF64LE::Shdr sfp = addLoaded(".sfp", *encoded);
    spare[2] = phdrOver(PT_SYSWEIR_CFI, sfp, sfp, alignment);
    std::vector<uint8_t> zeroes(added.cfi->Policy.tableSize());
    uint64_t table = addLoaded(".sfp.patches", zeroes).sh_addr;
    if (table + zeroes.size() > UINT32_MAX)
      return sysweir::failure("cfi needs the whole program to lie below 4 GiB");
    added.cfi->placeTable(table);
  }
  spare[0] = phdrOver(PT_LOAD, sysflow, sections.back(), pageSize);
  if (added.cfi)
    applyEdits(file, phdrs, *added.cfi);
  if (!added.facts.empty())
    addSection(sysweir::ProgramFactsSection,
               arrayRefFromStringRef(added.facts));

  sections[header.e_shstrndx].sh_offset =
      append(file, names.data(), names.size());
  sections[header.e_shstrndx].sh_size = names.size();
  header.e_shoff =
      append(file, sections.data(), sections.size() * sizeof(sections[0]));
  header.e_shnum = sections.size();
  std::memcpy(file.data(), &header, sizeof(header));
  std::memcpy(&file[header.e_phoff], phdrs.data(),
              phdrs.size() * sizeof(phdrs[0]));
  return file;
}

} // namespace lld::elf
