// SPDX-License-Identifier: MIT

#include "RulesJson.h"
#include "Json.h"
#include "sysweir/Errors.h"
#include "sysweir/Powers.h"
#include <linux/sysweir.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

void writePowers(json::OStream &Json, const AllowedCalls &Calls) {
  Json.attribute("powers", json::Array(powersOf(Calls)));
  std::optional<std::set<std::string>> Families = socketFamilies(Calls);
  Json.attribute("socket_families",
                 Families ? json::Array(*Families) : json::Value(nullptr));
}

void writeArguments(json::OStream &Json, const AllowedCalls &Calls) {
  json::Object ByCall;
  for (const auto &[Number, Arguments] : Calls.Arguments) {
    json::Object ByArgument;
    for (const auto &[Argument, Choices] : Arguments) {
      json::Array Items;
      for (Rule R : Choices)
        Items.push_back(
            R.Mask == argumentMask(Calls.Architecture, Number, Argument)
                ? json::Value(R.Value)
                : json::Object{{"mask", R.Mask}, {"value", R.Value}});
      ByArgument[std::to_string(Argument)] = std::move(Items);
    }
    ByCall[syscallName(Calls.Architecture, Number)] = std::move(ByArgument);
  }
  Json.attribute("arguments", std::move(ByCall));
}

/// A negative one stands for its two's complement.
static std::optional<uint64_t> numberIn(const json::Value *Value,
                                        uint64_t Whole) {
  if (!Value)
    return std::nullopt;
  if (std::optional<int64_t> Signed = Value->getAsInteger(); Signed)
    return (*Signed < 0 ? ~*Signed <= int64_t(Whole >> 1)
                        : uint64_t(*Signed) <= Whole)
               ? std::optional(*Signed & Whole)
               : std::nullopt;
  return Whole == UINT64_MAX ? Value->getAsUINT64() : std::nullopt;
}

static Expected<Rule> readRule(const json::Value &Item, uint64_t Whole) {
  if (!Whole)
    return failure("the call has no such argument, or it is a pointer");
  const json::Object *Keys = Item.getAsObject();
  std::optional<uint64_t> Mask =
                              Keys ? numberIn(Keys->get("mask"), Whole) : Whole,
                          Value = numberIn(Keys ? Keys->get("value") : &Item,
                                           Whole);
  if (!Mask || !Value || (*Value & ~*Mask) || (Keys && Keys->size() != 2))
    return failure("'" + shown(Item) + "' is neither a number of " +
                   Twine(popcount(Whole)) +
                   R"( bits nor like {"mask": 4, "value": 0})");
  return Rule{*Mask, *Value};
}

static Error readArgument(StringRef Key, const json::Value &List,
                          uint32_t Number, AllowedCalls &Calls) {
  unsigned Argument = 0;
  if (Key.trim().getAsInteger(10, Argument) || Argument >= SYSWEIR_ARGUMENTS)
    return failure("arguments are numbered from 0 to 5");
  const json::Array *Items = List.getAsArray();
  if (!Items || Items->size() > SYSFLOW_MAX_CHOICES)
    return failure("must be an array of at most " + Twine(SYSFLOW_MAX_CHOICES) +
                   " values");
  Rules Choices;
  for (const json::Value &Item : *Items)
    if (Error E =
            readRule(Item, argumentMask(Calls.Architecture, Number, Argument))
                .moveInto(Choices.emplace_back()))
      return E;
  Calls.restrict(Number, Argument, Choices);
  return Error::success();
}

Error readArguments(const json::Value &Arguments, AllowedCalls &Calls) {
  constexpr StringLiteral Expected =
      R"("arguments" must be like {"socket": {"0": [1, 2]}})";
  if (!Arguments.getAsObject())
    return failure(Expected);
  for (const auto &[Name, ByArgument] : *Arguments.getAsObject()) {
    uint32_t Number = 0;
    if (Error E = parseSyscall(Calls.Architecture, Name).moveInto(Number))
      return E;
    if (!ByArgument.getAsObject())
      return failure(Expected);
    for (const auto &[Key, List] : *ByArgument.getAsObject())
      if (Error E = readArgument(Key, List, Number, Calls))
        return failure("argument '" + shown(StringRef(Key)) + "' of " +
                       syscallName(Calls.Architecture, Number) + ": " +
                       toString(std::move(E)));
  }
  return Error::success();
}

std::string describeRules(const Rules *Choices, uint64_t Whole) {
  constexpr size_t Shown = 8;
  if (!Choices || Choices->empty())
    return Choices ? "nothing" : "anything";
  std::vector<std::string> Texts;
  for (Rule R : ArrayRef(*Choices).take_front(Shown))
    Texts.push_back(R.Mask == Whole
                        ? hex(R.Value)
                        : hex(R.Value) + " under the mask " + hex(R.Mask));
  if (Choices->size() > Shown)
    Texts.push_back(std::to_string(Choices->size() - Shown) + " more");
  return join(Texts, " or ");
}

} // namespace sysembed
