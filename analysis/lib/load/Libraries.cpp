// SPDX-License-Identifier: MIT

#include "load/Libraries.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace llvm::support::endian;

namespace sysweir {

Libraries::Libraries(Root Of, Maker Make) : System(std::move(Of)), Make(Make) {
  std::vector<std::string> Lists =
      System.list(System.outer("/etc/ld.so.conf.d"));
  Lists.push_back(System.outer("/etc/ld.so.conf"));
  for (const std::string &List : Lists) {
    std::string Lines = System.text(List);
    for (StringRef Line : split(Lines, '\n'))
      if (Line = Line.split('#').first.trim(); Line.starts_with("/"))
        Directories.push_back(System.outer(Line.rtrim('/')));
  }

  constexpr size_t HeaderSize = 48, CountOffset = 20, EntrySize = 24;
  std::string File = System.text(System.outer("/etc/ld.so.cache"));
  // An older table may come first.
  StringRef Table = StringRef(File).substr(File.find("glibc-ld.so.cache1.1"));
  if (Table.size() < HeaderSize)
    return;
  auto Text = [&](const char *Offset) {
    return Table.substr(read32le(Offset)).split('\0').first;
  };
  size_t Count = std::min<size_t>(read32le(Table.data() + CountOffset),
                                  (Table.size() - HeaderSize) / EntrySize);
  // Flags, name, path, an unused word, and the capabilities that it needs.
  for (const char *Entry = Table.data() + HeaderSize; Count--;
       Entry += EntrySize)
    Cache[Text(Entry + 4)].push_back(
        {System.outer(Text(Entry + 8)), read64le(Entry + 16) != 0});
}

ArrayRef<Libraries::CacheEntry> Libraries::cached(StringRef Name) const {
  auto Found = Cache.find(Name);
  if (Found == Cache.end())
    return {};
  return Found->second;
}

Expected<Module *> Libraries::open(const std::string &Path) {
  std::unique_lock Guard(Lock);
  Opened &Entry = Files[Path];
  Guard.unlock();
  std::call_once(Entry.Once, [&] {
    Entry.File = Make();
    if (Error E = Entry.File->open(System, Path)) {
      Entry.Problem = toString(std::move(E));
      Entry.File.reset();
    }
  });
  if (!Entry.File)
    return failure(Entry.Problem);
  return Entry.File.get();
}

std::string Libraries::digest(const std::string &Path) {
  std::lock_guard Guard(Lock);
  auto [Known, IsNew] = Digests.try_emplace(Path);
  if (IsNew)
    Known->second = System.digest(Path);
  return Known->second;
}

} // namespace sysweir
