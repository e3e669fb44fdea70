// SPDX-License-Identifier: MIT

#include "PolicyFile.h"
#include "sysweir/Errors.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include <fstream>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr size_t MaxSize = 16 << 20;
static constexpr int MaxDepth = 64;

/// It may be a pipe, so its size is not known beforehand.
static Expected<std::string> readText(StringRef Path) {
  std::ifstream Stream(Path == "-" ? "/dev/stdin" : Path.str());
  std::string Text(MaxSize + 1, '\0');
  if (!Stream || Stream.read(Text.data(), Text.size()).bad())
    return errorCodeToError(errnoAsErrorCode());
  Text.resize(Stream.gcount());
  if (Text.size() > MaxSize)
    return failure("larger than a policy may be, 16 MiB");

  ArrayRef<char> Raw(Text.data(), Text.size());
  if (std::string Narrow;
      hasUTF16ByteOrderMark(Raw) && convertUTF16ToUTF8String(Raw, Narrow))
    return Narrow;
  return Text;
}

/// The parser recurses, and has no limit of its own.
static bool nestsTooDeeply(StringRef Text) {
  int Depth = 0;
  bool InString = false;
  for (size_t I = 0; I < Text.size() && Depth <= MaxDepth; ++I) {
    if (Text[I] == '"')
      InString = !InString;
    else if (InString)
      I += Text[I] == '\\';
    else
      Depth +=
          StringRef("[{").contains(Text[I]) - StringRef("]}").contains(Text[I]);
  }
  return Depth > MaxDepth;
}

static Expected<json::Value> parseJson(StringRef Text) {
  Text.consume_front("\xef\xbb\xbf");
  if (nestsTooDeeply(Text))
    return failure("nested more than " + Twine(MaxDepth) + " deep");
  Expected<json::Value> Value = json::parse(Text);
  if (!Value)
    return failure(R"(not JSON such as ["read", "write"]: )" +
                   toString(Value.takeError()));
  return Value;
}

static std::string shown(const json::Value &Value) {
  constexpr size_t Longest = 64;
  return printable(
      StringRef(formatv("{0}", Value).str()).take_front(Longest).trim('"'));
}

static Expected<std::vector<std::string>> gapsIn(const json::Object &Keys) {
  const json::Value *Version = Keys.get("version");
  if (Version && !Version->getAsInteger())
    return failure(R"("version" must be a number, without quotes)");
  if (Version && Version->getAsInteger() != PolicyFileVersion)
    return failure("policy of unknown version " + shown(*Version) +
                   ": use a newer Sysweir");
  std::vector<std::string> Gaps;
  const json::Value *Complete = Keys.get("complete");
  if (!Complete || Complete->getAsBoolean() == true)
    return Gaps;
  if (!Complete->getAsBoolean())
    return failure(R"("complete" must be true or false)");

  if (const json::Array *Warnings = Keys.getArray("warnings"))
    for (const json::Value &Warning : *Warnings)
      if (StringRef Text = Warning.getAsString().value_or(""); !Text.empty())
        Gaps.push_back(all_of(Text, isPrint) ? Text.str() : printable(Text));
  if (Gaps.empty())
    Gaps.emplace_back("the policy says that it is incomplete, and not why");
  return Gaps;
}

static bool namesArch(const json::Value &Value, Arch A) {
  std::string Name = Value.getAsString().value_or("").trim().lower();
  return Name == archName(A) ||
         (A == Arch::X86_64 ? Name == "x86-64" || Name == "amd64"
                            : Name == "arm64");
}

static Expected<uint32_t> numberOf(const json::Value &Entry, Arch A) {
  if (std::optional<StringRef> Name = Entry.getAsString())
    return parseSyscall(A, *Name);
  if (std::optional<int64_t> Number = Entry.getAsInteger();
      Number && isInt<32>(*Number))
    return uint32_t(*Number);
  return failure("'" + shown(Entry) +
                 "' is neither a system call's name nor its number");
}

static Expected<SetPolicy> readPolicy(StringRef Path, Arch A) {
  Expected<std::string> Text = readText(Path);
  if (!Text)
    return Text.takeError();
  Expected<json::Value> Value = parseJson(*Text);
  if (!Value)
    return Value.takeError();

  SetPolicy Result;
  const json::Array *Entries = Value->getAsArray();
  if (const json::Object *Keys = Value->getAsObject()) {
    if (Error E = gapsIn(*Keys).moveInto(Result.Gaps))
      return std::move(E);
    if (const json::Value *Named = Keys->get("arch");
        Named && !namesArch(*Named, A))
      return failure("a policy for '" + shown(*Named) +
                     "', but the program is for " + archName(A));
    Entries = Keys->getArray("syscalls");
  }
  if (!Entries)
    return failure(
        R"(neither an array of system calls, nor an object with one under "syscalls")");

  for (const json::Value &Entry : *Entries) {
    Expected<uint32_t> Number = numberOf(Entry, A);
    if (!Number)
      return Number.takeError();
    Result.Syscalls.insert(*Number);
  }
  return Result;
}

Expected<SetPolicy> readPolicyFile(StringRef Path, Arch A) {
  Expected<SetPolicy> Result = readPolicy(Path, A);
  if (!Result)
    return createFileError(Path, Result.takeError());
  return Result;
}

std::string encodeGaps(ArrayRef<std::string> Gaps) {
  if (Gaps.empty())
    return "";
  return formatv("{0}",
                 json::Value(json::Object{{"version", PolicyFileVersion},
                                          {"complete", false},
                                          {"warnings", json::Array(Gaps)}}));
}

Expected<std::vector<std::string>> decodeGaps(Bytes Notes) {
  if (Notes.empty())
    return std::vector<std::string>();
  Expected<json::Value> Value = parseJson(toStringRef(Notes));
  if (!Value)
    return Value.takeError();
  if (!Value->getAsObject())
    return failure("not a JSON object");
  return gapsIn(*Value->getAsObject());
}

} // namespace sysembed
