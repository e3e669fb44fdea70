// SPDX-License-Identifier: MIT

#include "Json.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FormatVariadic.h"
#include <fstream>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr size_t MaxSize = 16 << 20;
static constexpr int MaxDepth = 64;

static Error tooLarge() {
  return failure("larger than a policy may be, 16 MiB");
}

/// It may be a pipe, so its size is not known beforehand.
static Expected<std::string> readText(StringRef Path) {
  std::ifstream Stream(Path == "-" ? "/dev/stdin" : Path.str());
  std::string Text;
  for (std::array<char, 4096> Piece; Stream && Text.size() <= MaxSize;)
    Text.append(Piece.data(), Stream.read(Piece.data(), Piece.size()).gcount());
  if (Stream.bad() || !Stream.is_open())
    return errorCodeToError(errnoAsErrorCode());
  if (Text.size() > MaxSize)
    return tooLarge();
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

Expected<json::Value> parseJson(StringRef Text, StringRef Example) {
  Text.consume_front("\xef\xbb\xbf");
  if (Text.size() > MaxSize)
    return tooLarge();
  if (!json::isUTF8(Text) || Text.contains('\0'))
    return failure("not text in UTF-8: save it as UTF-8");
  if (nestsTooDeeply(Text))
    return failure("nested more than " + Twine(MaxDepth) + " deep");
  Expected<json::Value> Value = json::parse(Text);
  if (!Value)
    return failure("not JSON such as " + Example + ": " +
                   toString(Value.takeError()));
  return Value;
}

std::string shown(const json::Value &Value) {
  constexpr size_t Longest = 64;
  return printable(
      StringRef(formatv("{0}", Value).str()).take_front(Longest).trim('"'));
}

Expected<json::Value> readJson(StringRef Path, StringRef Example) {
  Expected<std::string> Text = readText(Path);
  if (!Text)
    return Text.takeError();
  return parseJson(*Text, Example);
}

Error checkKeys(const json::Object &Keys, ArrayRef<StringRef> Known) {
  for (const auto &[Key, Value] : Keys)
    if (!is_contained(Known, StringRef(Key)))
      return failure("unknown key '" + shown(StringRef(Key)) + "': use " +
                     join(Known, ", "));
  return Error::success();
}

Expected<std::vector<std::string>> stringsAt(const json::Object &Keys,
                                             StringRef Key) {
  std::vector<std::string> Strings;
  json::Path::Root Where;
  if (const json::Value *Value = Keys.get(Key);
      Value && !json::fromJSON(*Value, Strings, Where))
    return failure("\"" + Key + "\" must be an array of strings");
  return Strings;
}

} // namespace sysembed
