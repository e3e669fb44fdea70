// SPDX-License-Identifier: MIT

#include "Options.h"
#include "sysweir/Errors.h"
#include "llvm/Option/ArgList.h"

using namespace llvm;
using namespace llvm::opt;
using namespace sysweir;

namespace sysembed {
namespace {

/// The lower bits are LLVM's.
constexpr unsigned Repeats = 1 << 4;

#define PREFIX(Name, Spellings)                                                \
  constexpr StringLiteral Name##_init[] = Spellings;                           \
  constexpr ArrayRef<StringLiteral> Name(Name##_init,                          \
                                         std::size(Name##_init) - 1);
#include "SysembedOptions.inc"
#undef PREFIX

constexpr OptTable::Info Infos[] = {
#define OPTION(...) LLVM_CONSTRUCT_OPT_INFO(__VA_ARGS__),
#include "SysembedOptions.inc"
#undef OPTION
};

struct Table : GenericOptTable {
  Table() : GenericOptTable(Infos) { setDashDashParsing(true); }
};

Error addValue(Arguments &Args, OptionId Id, StringRef Value) {
  const OptTable::Info &About = Infos[Id - 1];
  if (Value.empty())
    return failure(spelling(Id) + " needs a value");
  if (Args.has(Id) && !(About.Flags & Repeats))
    return failure(spelling(Id) + " is given twice");
  if (StringRef Choices = About.Values;
      !Choices.empty() && !is_contained(split(Choices, ','), Value))
    return failure("unknown " + spelling(Id) + " '" + printablePath(Value) +
                   "'");
  Args.Options[Id].push_back(Value);
  return Error::success();
}

} // namespace

bool takes(unsigned Commands, OptionId Id) {
  return Infos[Id - 1].Visibility & Commands;
}

StringRef spelling(OptionId Id) { return Infos[Id - 1].PrefixedName; }

Expected<Arguments> parseArguments(CommandBit Command,
                                   ArrayRef<const char *> Words) {
  Table Known;
  unsigned MissingAt = 0, Missing = 0;
  InputArgList Parsed = Known.ParseArgs(
      Words, MissingAt, Missing, Visibility(Command | unsigned(DefaultVis)));
  Arguments Args;
  if (Parsed.hasArg(OPT_help))
    return Arguments{{}, {{OPT_help, {}}}};
  if (Missing)
    return failure(Twine(Words[MissingAt]) + " needs a value");
  for (const Arg *Given : Parsed) {
    auto Id = OptionId(Given->getOption().getID());
    StringRef Value = Given->getNumValues() ? Given->getValue() : "";
    if (Id == OPT_UNKNOWN && Value.starts_with("--"))
      return failure("unknown option '" + printablePath(Value) + "'");
    // A system call's number may be negative.
    if (Id == OPT_INPUT || Id == OPT_UNKNOWN)
      Args.Operands.push_back(Value);
    else if (!Given->getNumValues())
      Args.Options[Id];
    else if (Error E = addValue(Args, Id, Value))
      return std::move(E);
  }
  return Args;
}

} // namespace sysembed
