// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Adds the policy and the facts to a file that lld has just written, and that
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

static void fillPhdrs(MutableArrayRef<ELF64LE::Phdr> phdrs,
                      ELF64LE::Shdr &policy, uint64_t pageSize) {
  uint64_t end = 0;
  for (const ELF64LE::Phdr &phdr : phdrs)
    if (phdr.p_type == PT_LOAD)
      end = std::max<uint64_t>(end, phdr.p_vaddr + phdr.p_memsz);
  policy.sh_flags = SHF_ALLOC;
  policy.sh_addr = alignTo(end, pageSize) + policy.sh_offset % pageSize;

  for (auto [phdr, type] :
       zip_equal(phdrs.take_back(sparePhdrs),
                 std::array<uint32_t, 2>{PT_LOAD, PT_SYSWEIR_FLOW})) {
    phdr.p_type = type;
    phdr.p_flags = PF_R;
    phdr.p_offset = policy.sh_offset;
    phdr.p_vaddr = phdr.p_paddr = policy.sh_addr;
    phdr.p_filesz = phdr.p_memsz = policy.sh_size;
    phdr.p_align = type == PT_LOAD ? pageSize : alignment;
  }
}

Expected<std::vector<uint8_t>> appendSections(ArrayRef<uint8_t> linked,
                                              ArrayRef<uint8_t> policy,
                                              ArrayRef<uint8_t> facts,
                                              uint64_t pageSize) {
  auto obj = cantFail(object::ELFFile<ELF64LE>::create(toStringRef(linked)));
  ELF64LE::Ehdr header = obj.getHeader();
  std::vector<ELF64LE::Shdr> sections = cantFail(obj.sections()).vec();
  std::vector<ELF64LE::Phdr> phdrs = cantFail(obj.program_headers()).vec();
  if (sections.size() + 2 >= SHN_LORESERVE)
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
  fillPhdrs(phdrs, addSection(".sysflow", policy), pageSize);
  if (!facts.empty())
    addSection(sysweir::ProgramFactsSection, facts);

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
