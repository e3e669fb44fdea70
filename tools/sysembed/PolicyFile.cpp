// SPDX-License-Identifier: MIT

#include "PolicyFile.h"
#include "Json.h"
#include "RulesJson.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include "sysweir/Powers.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr StringLiteral Example = R"(["read", "write"])";

/// What extract and inspect print, and an image's report, besides a set.
static constexpr StringLiteral KeysForPeople =
    "cfi dropped filters functions handler_start injected layers log_layers "
    "mean_next reasons sites stale start states transitions warnings "
    "capabilities inheritance package path runs_as phases powers "
    "scalars socket_families splits";

Names SetPolicy::names() const { return namesIn(*this); }

bool SetPolicy::canExec() const {
  return Syscalls.count(*syscallNumber(Architecture, "execve")) ||
         Syscalls.count(*syscallNumber(Architecture, "execveat"));
}

Expected<std::vector<Grant>> SetPolicy::parseDenied() const {
  return parseDenial(Architecture, LoadsLibraries,
                     std::vector<StringRef>(Denied.begin(), Denied.end()));
}

AllowedCalls SetPolicy::lessDenied() const {
  AllowedCalls Left = *this;
  for (const Grant &G : cantFail(parseDenied()))
    withhold(Left, G);
  return Left;
}

std::vector<std::string> SetPolicy::remarks() const {
  std::vector<std::string> All;
  All.reserve(Waived.size() + Notes.size());
  for (const std::string &Gap : Waived)
    All.push_back("--dl-file vouches for this: " + Gap);
  append_range(All, Notes);
  return All;
}

std::vector<std::string> SetPolicy::warnings() const {
  std::vector<std::string> All = Gaps;
  append_range(All, remarks());
  AllowedCalls Left = lessDenied();
  if (powersOf(Left).count("exec"))
    All.emplace_back("it can exec, and the next program inherits this set");
  append_range(All, hazardsOf(namesIn(Left), false, false));
  return All;
}

std::string SetPolicy::reasonFor(const std::string &Name,
                                 StringRef Indent) const {
  std::string Lines;
  auto Found = Reasons.find(Name);
  for (const Grant &G : allGrants(Architecture, LoadsLibraries))
    if (Found == Reasons.end() && G.Power == Name &&
        allows(G.Number, G.Argument, G.When))
      Found = Reasons.find(syscallName(Architecture, G.Number));
  if (Found != Reasons.end())
    for (const std::string &Step : Found->second)
      Lines += Indent.str() + Step + '\n';
  return Lines;
}

bool isPolicyFile(StringRef Path) {
  // A pipe can be read only once, and a program never is one.
  if (Path == "-" ||
      sys::fs::get_file_type(Path) == sys::fs::file_type::fifo_file)
    return true;
  auto File = expectedToStdOptional(readRegularFile(Path));
  StringRef Text = File ? (*File)->getBuffer() : "";
  if (Path.ends_with_insensitive(".json") && !Text.starts_with(ELF::ElfMagic))
    return true;
  Text = Text.ltrim(StringRef(" \t\r\n\xef\xbb\xbf\xfe\xff\0", 10));
  return Text.starts_with("[") || Text.starts_with("{");
}

/// JSON holds only UTF-8, so any other path is written as a URI.
static constexpr StringLiteral UriScheme = "file:";

static std::string encodePath(StringRef Path) {
  if (json::isUTF8(Path) && !Path.starts_with(UriScheme))
    return Path.str();
  std::string Uri(UriScheme);
  for (char Byte : Path)
    Uri += isPrint(Byte) && Byte != '%' ? std::string(1, Byte)
                                        : "%" + toHex(StringRef(&Byte, 1));
  return Uri;
}

static std::string decodePath(StringRef Text) {
  if (!Text.consume_front(UriScheme))
    return Text.str();
  std::string Path;
  while (!Text.empty()) {
    uint8_t Byte = Text[0];
    bool IsEscape = Text.size() >= 3 && Text[0] == '%' &&
                    tryGetHexFromNibbles(Text[1], Text[2], Byte);
    Path += char(Byte);
    Text = Text.drop_front(IsEscape ? 3 : 1);
  }
  return Path;
}

/// Text from a file, of any type: what is not a string is left out.
static std::vector<std::string> printableIn(const json::Value *List) {
  std::vector<std::string> Texts;
  if (const json::Array *Items = List ? List->getAsArray() : nullptr)
    for (const json::Value &Item : *Items)
      if (StringRef Text = Item.getAsString().value_or(""); !Text.empty())
        Texts.push_back(all_of(Text, isPrint) ? Text.str() : printable(Text));
  return Texts;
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

  Gaps = printableIn(Keys.get(Keys.get("gaps") ? "gaps" : "warnings"));
  if (Gaps.empty())
    Gaps.emplace_back("the policy says that it is incomplete, and not why");
  return Gaps;
}

static std::optional<Arch> archNamed(const json::Value &Value) {
  std::string Name = Value.getAsString().value_or("").trim().lower();
  if (Name == "x86_64" || Name == "x86-64" || Name == "amd64")
    return Arch::X86_64;
  if (Name == "aarch64" || Name == "arm64")
    return Arch::AArch64;
  return std::nullopt;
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

/// The keys that a policy file shares with the notes.
static Error readProvenance(const json::Object &Keys, SetPolicy &Set) {
  if (Error E = gapsIn(Keys).moveInto(Set.Gaps))
    return E;
  Set.Waived = printableIn(Keys.get("waived"));
  Set.Assumed = printableIn(Keys.get("assumed"));
  Expected<std::vector<std::string>> Denied = stringsAt(Keys, "denied");
  if (!Denied)
    return Denied.takeError();
  for (StringRef Name : *Denied)
    Set.Denied.insert(printable(Name.trim()));
  if (const json::Array *Sources = Keys.getArray("sources")) {
    for (const json::Value &Source : *Sources) {
      const json::Object *Own = Source.getAsObject();
      if (!Own || !Own->getString("path") || !Own->getString("digest"))
        return failure(R"(each of "sources" needs a "path" and a "digest")");
      Set.Sources.emplace(decodePath(*Own->getString("path")),
                          *Own->getString("digest"));
    }
  }
  return Error::success();
}

static Error readKeys(const json::Object &Keys, std::optional<Arch> Wanted,
                      SetPolicy &Set) {
  if (Error E = readProvenance(Keys, Set))
    return E;
  // A misspelt "arch" or "complete" would change what the file means.
  json::Object Read = Keys;
  for (StringRef Key : split(KeysForPeople, ' '))
    Read.erase(Key);
  if (Error E = checkKeys(Read, {"syscalls", "arch", "version", "complete",
                                 "gaps", "waived", "program", "build_id",
                                 "sources", "execs", "open_execs", "commands",
                                 "assumed", "arguments", "denied", "comment"}))
    return E;
  if (const json::Value *Named = Keys.get("arch")) {
    std::optional<Arch> Own = archNamed(*Named);
    if (!Own || Own != Wanted.value_or(*Own))
      return failure("a policy for '" + shown(*Named) + "', but " +
                     (Wanted ? "the program is for " + archName(*Wanted)
                             : Twine("only x86_64 and aarch64 are known")));
    Set.Architecture = *Own;
  }
  Set.Program = decodePath(Keys.getString("program").value_or(""));
  Set.BuildId = Keys.getString("build_id").value_or("");
  Expected<std::vector<std::string>> Execs = stringsAt(Keys, "execs");
  if (!Execs)
    return Execs.takeError();
  for (StringRef Child : *Execs)
    Set.Execs.insert(decodePath(Child));
  if (Error E = stringsAt(Keys, "commands").moveInto(*Execs))
    return E;
  for (StringRef Command : *Execs)
    Set.Commands.insert(decodePath(Command));
  Set.OpenExecs = printableIn(Keys.get("open_execs"));
  if (const json::Object *Reasons = Keys.getObject("reasons"))
    for (const auto &[Name, Steps] : *Reasons)
      Set.Reasons[Name.str()] = printableIn(&Steps);
  return Error::success();
}

static Expected<SetPolicy> readPolicy(StringRef Path, std::optional<Arch> A) {
  Expected<json::Value> Value = readJson(Path, Example);
  if (!Value)
    return Value.takeError();

  SetPolicy Result(A.value_or(Arch::X86_64));
  const json::Array *Entries = Value->getAsArray();
  const json::Object *Keys = Value->getAsObject();
  if (Keys) {
    if (Error E = readKeys(*Keys, A, Result))
      return std::move(E);
    Entries = Keys->getArray("syscalls");
  }
  if (!Entries)
    return failure(
        R"(neither an array of system calls, nor an object with one under "syscalls")");

  for (const json::Value &Entry : *Entries) {
    Expected<uint32_t> Number = numberOf(Entry, Result.Architecture);
    if (!Number)
      return Number.takeError();
    Result.Syscalls.insert(*Number);
  }
  const json::Value *Arguments = Keys ? Keys->get("arguments") : nullptr;
  Result.KnowsArguments = Arguments;
  Result.LoadsLibraries = !Result.isOfStaticProgram();
  if (Error E =
          Arguments ? readArguments(*Arguments, Result) : Error::success())
    return std::move(E);
  if (Error E = Result.parseDenied().takeError())
    return std::move(E);
  // What inspect prints says nothing of the programs that it execs.
  if (Keys && Keys->get("layers") && !Keys->get("execs") && Result.canExec())
    Result.OpenExecs.emplace_back("the program");
  return Result;
}

Expected<SetPolicy> readPolicyFile(StringRef Path, std::optional<Arch> A) {
  Expected<SetPolicy> Result = readPolicy(Path, A);
  if (!Result)
    return fileError(Path, Result.takeError());
  return Result;
}

static json::Array encodeSources(const SetPolicy &Set) {
  json::Array Sources;
  for (const auto &[Path, Digest] : Set.Sources)
    Sources.push_back(
        json::Object{{"path", encodePath(Path)}, {"digest", Digest}});
  return Sources;
}

std::string encodePolicyFile(const SetPolicy &Set,
                             std::optional<bool> IsStale) {
  std::string Text;
  raw_string_ostream Stream(Text);
  json::OStream Json(Stream, 2);
  auto List = [&](StringRef Key, const auto &Items) {
    Json.attribute(Key, json::Array(Items));
  };
  Json.object([&] {
    Json.attribute("version", PolicyFileVersion);
    Json.attribute("arch", archName(Set.Architecture));
    Json.attribute("program", encodePath(Set.Program));
    Json.attribute("build_id", Set.BuildId);
    List("layers", Names{"set"});
    writePowers(Json, Set.lessDenied());
    if (!Set.Denied.empty())
      List("denied", Set.Denied);
    List("syscalls", Set.names());
    if (Set.KnowsArguments)
      writeArguments(Json, Set);
    Json.attribute("complete", Set.Gaps.empty());
    List("warnings", Set.warnings());
    List("gaps", Set.Gaps);
    List("waived", Set.Waived);
    List("assumed", Set.Assumed);
    if (IsStale)
      Json.attribute("stale", *IsStale);
    List("execs", map_range(Set.Execs, encodePath));
    List("commands", map_range(Set.Commands, encodePath));
    List("open_execs", Set.OpenExecs);
    Json.attribute("sources", encodeSources(Set));
    Json.attributeObject("reasons", [&] {
      for (const auto &[Name, Steps] : Set.Reasons)
        List(Name, Steps);
    });
    if (!Set.Functions.empty())
      Json.attributeObject("functions", [&] {
        for (const auto &[File, Live] : Set.Functions)
          List(File, Live);
      });
  });
  return Text + '\n';
}

std::string encodeNotes(const SetPolicy &Set) {
  if (Set.Gaps.empty() && Set.Waived.empty() && Set.Sources.empty() &&
      Set.Denied.empty())
    return "";
  json::Object Keys{{"version", PolicyFileVersion},
                    {"complete", Set.Gaps.empty()},
                    {"warnings", json::Array(Set.Gaps)}};
  if (!Set.Waived.empty())
    Keys["waived"] = json::Array(Set.Waived);
  if (!Set.Assumed.empty())
    Keys["assumed"] = json::Array(Set.Assumed);
  if (!Set.Denied.empty())
    Keys["denied"] = json::Array(Set.Denied);
  if (!Set.Sources.empty())
    Keys["sources"] = encodeSources(Set);
  return formatv("{0}", json::Value(std::move(Keys)));
}

Expected<SetPolicy> decodeNotes(Bytes Notes) {
  SetPolicy Result;
  if (Notes.empty())
    return Result;
  Expected<json::Value> Value = parseJson(toStringRef(Notes), "{}");
  if (!Value)
    return Value.takeError();
  if (!Value->getAsObject())
    return failure("not a JSON object");
  if (Error E = readProvenance(*Value->getAsObject(), Result))
    return std::move(E);
  return Result;
}

} // namespace sysembed
