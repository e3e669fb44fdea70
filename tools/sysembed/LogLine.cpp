// SPDX-License-Identifier: MIT

#include "LogLine.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// Undoes the kernel's quotes and \\xNN.
static std::string unquote(StringRef Field) {
  std::string Text;
  for (Field = Field.trim('"'); !Field.empty();) {
    uint8_t Byte = Field[0];
    bool IsEscape = Field.size() >= 4 && Field.starts_with("\\x") &&
                    tryGetHexFromNibbles(Field[2], Field[3], Byte);
    Text += char(Byte);
    Field = Field.drop_front(IsEscape ? 4 : 1);
  }
  return Text;
}

static StringRef fieldOf(StringRef Fields, StringRef Key) {
  SmallVector<StringRef> Words;
  SplitString(Fields, Words, " \t\r'\x1d");
  for (StringRef Word : Words)
    if (Word.consume_front(Key) && Word.consume_front("="))
      return Word;
  return {};
}

/// The kernel that logged it may know fewer names than we do.
static std::string nameOf(StringRef Call, Arch A) {
  std::optional<uint32_t> Number = syscallNumber(A, Call);
  return Number ? syscallName(A, *Number) : printable(Call);
}

static std::optional<Violation> parseOurs(StringRef Fields, Arch A) {
  auto Field = [&](StringRef Key) { return fieldOf(Fields, Key); };
  Violation V{printable(Field("layer")), nameOf(Field("syscall"), A),
              nameOf(Field("previous"), A), Field("build_id").lower()};
  if (V.Layer.empty() || V.Syscall.empty() || V.BuildId.empty() ||
      Field("site").getAsInteger(0, V.Site) ||
      Field("previous_site").getAsInteger(0, V.PreviousSite))
    return std::nullopt;
  V.Program = sys::path::filename(unquote(Field("exe")));
  V.Source = Field("filter");
  V.Library = unquote(Field("library"));
  V.PreviousLibrary = unquote(Field("previous_library"));
  V.Check = Field("check");
  V.SiteFile = unquote(Field("file"));
  if (unsigned Argument = 0; !Field("argument").getAsInteger(10, Argument) &&
                             !Field("value").getAsInteger(0, V.Value))
    V.Argument = Argument;
  for (StringRef Word : split(Field("stack"), ','))
    if (uint64_t Address = 0; !Word.getAsInteger(0, Address))
      V.Stack.push_back(Address);
  return V;
}

/// An audit record of the type SECCOMP, raw or as `ausearch -i` prints it.
static std::optional<Violation> parseSeccomp(StringRef Fields, Arch A) {
  StringRef Call = fieldOf(Fields, "syscall"), Exe = fieldOf(Fields, "exe");
  if (Call.empty() || Exe.empty())
    return std::nullopt;
  Violation V{"set", fieldOf(Fields, "compat") == "1"
                         ? "compat:" + printable(Call)
                         : nameOf(Call, A)};
  V.Source = "seccomp";
  // Audit writes a path with a space or a quote in hexadecimal.
  std::string Path;
  if (!tryGetFromHex(Exe, Path))
    Path = Exe.trim('"');
  StringRef Name = sys::path::filename(Path);
  Name.consume_back(" (deleted)");
  V.Program = Name;
  return V;
}

std::optional<Violation> parseViolation(StringRef Line, Arch A) {
  if (StringRef Fields = Line.split("sysweir: violation ").second;
      !Fields.empty())
    return parseOurs(Fields, A);
  for (StringRef Type : {"type=1326 ", "SECCOMP "})
    if (Line.contains(Type))
      return parseSeccomp(Line.split(Type).second, A);
  return std::nullopt;
}

} // namespace sysembed
