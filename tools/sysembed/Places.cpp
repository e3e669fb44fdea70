// SPDX-License-Identifier: MIT

#include "Places.h"
#include "Policies.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

std::string placeIn(Input &File, uint64_t Address) {
  std::string Function = File.functionAt(Address),
              Line = File.sourceLineAt(Address);
  if (Function.empty())
    return hex(Address) + " (no symbols: give the unstripped file)";
  return Function + " (" + (Line.empty() ? hex(Address) : Line) + ")";
}

std::optional<uint64_t> Places::addressOf(StringRef Library,
                                          uint64_t Own) const {
  if (Library.empty())
    return Own;
  for (const Policy::Module &M : P.Modules)
    if (M.Address && Own < M.Size && sys::path::filename(M.Path) == Library)
      return M.Address + Own;
  return std::nullopt;
}

Input *Places::open(const Policy::Module &Library) {
  auto [Known, IsNew] = Opened.try_emplace(Library.Address);
  if (auto File = IsNew
                      ? expectedToStdOptional(openProgram(System, Library.Path))
                      : std::nullopt;
      File && (*File)->image().buildId() == Library.BuildId)
    Known->second = std::move(*File);
  return Known->second.get();
}

std::string Places::describe(uint64_t Address) {
  const Policy::Module *Library = P.libraryAt(Address);
  if (!Library)
    return placeIn(Program, Address);
  Input *File = open(*Library);
  Address -= Library->Address;
  return (File ? placeIn(*File, Address) : hex(Address)) + " of " +
         printable(Library->Path);
}

bool Places::mayBeReturnAddress(uint64_t Address) {
  const Policy::Module *Library = P.libraryAt(Address);
  Input *File = Library ? open(*Library) : &Program;
  // A separate debug file has no code to check it against.
  return !File || !File->image().hasCode() ||
         !returnAddressesAmong(File->image(),
                               Address - (Library ? Library->Address : 0))
              .empty();
}

} // namespace sysembed
