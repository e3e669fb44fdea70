// SPDX-License-Identifier: MIT

#include "sysweir/Policy.h"
#include "formats/Encoding.h"
#include "sysweir/Powers.h"
#include "llvm/ADT/MapVector.h"
#include <set>

using namespace llvm;

namespace sysweir {

static constexpr uint32_t RangeFlags = SYSFLOW_STATE_ANY | SYSFLOW_STATE_RANGE;

static size_t rowBytes(size_t States) { return divideCeil(States, 64) * 8; }

static uint64_t nodeCount(const sysflow_header &Header) {
  return SYSFLOW_NODE_FIRST_STATE + Header.state_count + Header.landing_count;
}

static uint64_t rowsOffset(const sysflow_header &Header) {
  return sizeof(Header) + Header.state_count * sizeof(sysflow_state) +
         Header.landing_count * sizeof(sysflow_landing);
}

static uint64_t encodedSize(const sysflow_header &Header) {
  return rowsOffset(Header) + Header.row_count * rowBytes(Header.state_count) +
         Header.rule_count * sizeof(sysflow_rule) +
         Header.split_count * sizeof(sysflow_split) +
         Header.context_count * (1 + nodeCount(Header)) * sizeof(uint16_t);
}

AllowedCalls Policy::calls() const {
  AllowedCalls All{Architecture};
  for (const State &S : States)
    All.add(S.Number, S.Arguments);
  limitMappings(All);
  return All;
}

void Policy::limitMappings(AllowedCalls &Calls) const {
  Calls.LoadsLibraries = !Modules.empty();
  if (!Modules.empty() && !MakesCode && (Layers & ~LogLayers))
    for (const Grant &G :
         cantFail(parseGrants(Architecture, true, "make-code")))
      withhold(Calls, G);
}

const Policy::Module *Policy::libraryAt(uint64_t Address) const {
  for (const Module &M : Modules)
    if (M.Address && Address - M.Address < M.Size)
      return &M;
  return nullptr;
}

static void appendModules(std::vector<uint8_t> &Out, const Policy &P) {
  std::string Names;
  std::vector<sysflow_module> Records;
  for (const Policy::Module &M : P.Modules) {
    Records.push_back({{},
                       uint32_t(M.Address),
                       uint32_t(M.Size),
                       M.IsResident ? SYSFLOW_MODULE_RESIDENT : 0,
                       uint32_t(Names.size())});
    copy(M.Code, Records.back().digest);
    Names += M.Path + '\0' + M.BuildId + '\0';
  }
  Out.resize(alignTo(Out.size(), 8));
  append(Out, uint32_t(Records.size()));
  append(Out, uint32_t(Names.size()));
  for (const sysflow_module &M : Records)
    append(Out, M);
  append_range(Out, Names);
}

static Error takeModules(Bytes In, Policy &P) {
  uint64_t Count = take<uint32_t>(In), NamesSize = take<uint32_t>(In);
  if (Count < 2 || Count > SYSFLOW_MAX_MODULES || !NamesSize ||
      In.size() != Count * sizeof(sysflow_module) + NamesSize || In.back())
    return damaged("wrong size");
  StringRef Names = toStringRef(In.take_back(NamesSize));
  for (uint64_t End = 0, Residents = 0; Count--;) {
    auto M = take<sysflow_module>(In);
    Residents += M.flags;
    if (M.address < std::exchange(End, uint64_t(M.address) + M.size) ||
        End > UINT32_MAX || (P.Modules.empty() && M.address) || Residents > 1 ||
        M.name >= NamesSize)
      return damaged("a bad module");
    auto [Path, Rest] = Names.substr(M.name).split('\0');
    P.Modules.push_back({Path.str(),
                         Rest.split('\0').first.str(),
                         {},
                         M.address,
                         M.size,
                         bool(M.flags)});
    copy(M.digest, P.Modules.back().Code.begin());
  }
  return Error::success();
}

namespace {

/// A split shares the list of any state or split with the same rules.
struct RuleTable {
  explicit RuleTable(const Policy &P) : NextList(P.States.size()) {
    for (auto [List, S] : enumerate(P.States))
      // Past the limit the policy gets looser, in its last states.
      if (Records.size() + size_t(SYSWEIR_ARGUMENTS) * SYSFLOW_MAX_CHOICES <=
          SYSFLOW_MAX_RULES)
        add(List, S.Arguments);
  }
  void add(uint32_t List, const ArgumentRules &Arguments) {
    Firsts.try_emplace(Arguments, Records.size());
    for (const auto &[Argument, Choices] : Arguments)
      for (Rule R : Choices)
        Records.push_back({List, Argument, R.Mask, R.Value});
  }
  uint32_t firstOf(const ArgumentRules &Arguments) {
    if (!Firsts.count(Arguments))
      add(NextList++, Arguments);
    return Firsts.at(Arguments);
  }

  std::vector<sysflow_rule> Records;
  std::map<ArgumentRules, uint32_t> Firsts = {{{}, SYSFLOW_NO_RULE}};
  uint32_t NextList;
};

} // namespace

static Error checkLimits(const Policy &P, const sysflow_header &Header) {
  std::set<std::optional<uint32_t>> Numbers;
  uint64_t Highest = P.Landings.empty() ? 0 : P.Landings.back().Address;
  for (const Policy::State &S : P.States) {
    Numbers.insert(S.Number);
    Highest = std::max(Highest, S.Site);
  }
  if (!P.Modules.empty())
    Highest = P.Modules.back().Address + P.Modules.back().Size;
  const char *WithoutFlow = "link with -fsysweir=origin";
  const std::tuple<const char *, uint64_t, uint64_t, const char *> Limits[] = {
      {"number of states", Header.state_count, SYSFLOW_MAX_STATES,
       "make system calls through a function such as syscall(), which all "
       "callers share, and not inline"},
      {"number of landings", Header.landing_count, SYSFLOW_MAX_LANDINGS,
       WithoutFlow},
      {"number of rows", Header.row_count, SYSFLOW_MAX_ROWS, WithoutFlow},
      {"number of rules", Header.rule_count, SYSFLOW_MAX_RULES, WithoutFlow},
      {"number of splits", P.Splits.size(), SYSFLOW_MAX_SPLITS, WithoutFlow},
      {"number of entries in contexts", P.Contexts.size() * P.nodeCount(),
       SYSFLOW_MAX_ENTRIES, WithoutFlow},
      {"number of system calls", Numbers.size(), SYSFLOW_MAX_NUMBERS,
       "leave out the numbers that Linux does not have, or read them from a "
       "volatile variable"},
      {"number of modules", P.Modules.size(), SYSFLOW_MAX_MODULES,
       "name the plug-ins that it needs with --dl-file"},
      {"size", encodedSize(Header), SYSFLOW_MAX_SIZE, WithoutFlow},
      {"highest address", Highest, UINT32_MAX,
       "link a PIE, or place the code below 4 GiB"}};
  for (auto [What, Value, Limit, Remedy] : Limits)
    if (Value > Limit)
      return failure("the policy's " + Twine(What) + ", " + Twine(Value) +
                     ", is past the kernel's limit of " + Twine(Limit) + ": " +
                     Remedy);
  return Error::success();
}

Expected<std::vector<uint8_t>> encodePolicy(const Policy &P) {
  MapVector<Policy::Row, uint32_t> Rows;
  auto RowNumber = [&](const Policy::Row &Row) -> uint32_t {
    if (!P.hasFlow())
      return 0;
    // The map keeps the empty vector for itself.
    return Rows.insert({Row.empty() ? Policy::Row(1) : Row, Rows.size()})
        .first->second;
  };

  sysflow_header Header = {};
  std::vector<uint8_t> Out(sizeof(Header));
  Header.start_row = RowNumber(P.Start);
  Header.handler_row = RowNumber(P.Handler);
  for (const Policy::State &S : P.States) {
    uint32_t Open = S.Size ? RangeFlags : SYSFLOW_STATE_ANY;
    append(Out, sysflow_state{uint32_t(S.Site), S.Number.value_or(S.Size),
                              S.Number ? 0 : Open, RowNumber(S.Next)});
  }
  for (const Policy::Landing &L : P.Landings)
    append(Out, sysflow_landing{uint32_t(L.Address), RowNumber(L.Next)});
  RuleTable Lists(P);
  std::vector<sysflow_split> Splits;
  Splits.reserve(P.Splits.size());
  for (const Policy::Split &S : P.Splits)
    Splits.push_back({uint16_t(S.Node), uint16_t(S.Context), RowNumber(S.Next),
                      Lists.firstOf(S.Arguments)});

  Header.magic = SYSFLOW_MAGIC;
  Header.arch = auditArch(P.Architecture);
  Header.flags = (P.Modules.empty() ? 0 : SYSFLOW_FLAG_MODULES) |
                 (P.MakesCode ? SYSFLOW_FLAG_MAKES_CODE : 0) |
                 (P.CallsDlopen ? SYSFLOW_FLAG_CALLS_DLOPEN : 0);
  Header.version = Lists.Records.empty() && P.Contexts.empty() && !Header.flags
                       ? 1
                       : SYSFLOW_VERSION;
  Header.flags |= P.RefusesLibraries ? SYSFLOW_FLAG_NO_LIBRARIES : 0;
  Header.layers = P.Layers;
  Header.log_layers = P.LogLayers;
  Header.state_count = P.States.size();
  Header.landing_count = P.Landings.size();
  Header.row_count = Rows.size();
  Header.rule_count = Lists.Records.size();
  Header.split_count = Splits.size();
  Header.context_count = P.Contexts.size();
  if (Error E = checkLimits(P, Header))
    return std::move(E);

  for (const Policy::Row &Row : make_first_range(Rows)) {
    size_t Begin = Out.size();
    Out.resize(Begin + rowBytes(P.States.size()));
    for (unsigned State : Row.set_bits())
      Out[Begin + State / 8] |= 1 << State % 8;
  }
  for (sysflow_rule R : Lists.Records)
    append(Out, R);
  for (sysflow_split S : Splits)
    append(Out, S);
  for (const Policy::Context &C : P.Contexts) {
    append(Out, uint16_t(C.Phase));
    for (uint16_t Split : C.Splits)
      append(Out, Split);
  }
  if (!P.Modules.empty())
    appendModules(Out, P);
  seal(Out, Header);
  return Out;
}

static Error checkHeader(const sysflow_header &Header) {
  uint32_t Newer = Header.flags & ~SYSFLOW_FLAG_NO_LIBRARIES,
           Known = SYSFLOW_FLAG_CALLS_DLOPEN;
  if (Header.flags & SYSFLOW_FLAG_MODULES)
    Known |= SYSFLOW_FLAG_MODULES | SYSFLOW_FLAG_MAKES_CODE;
  if (Header.state_count > SYSFLOW_MAX_STATES ||
      Header.landing_count > SYSFLOW_MAX_LANDINGS ||
      Header.row_count > SYSFLOW_MAX_ROWS ||
      Header.rule_count > SYSFLOW_MAX_RULES ||
      Header.split_count > SYSFLOW_MAX_SPLITS ||
      Header.context_count * nodeCount(Header) > SYSFLOW_MAX_ENTRIES ||
      (Header.flags & SYSFLOW_FLAG_MODULES
           ? Header.size <
                 alignTo(encodedSize(Header), 8) + sizeof(sysflow_modules)
           : Header.size != encodedSize(Header)))
    return damaged("wrong size");
  if ((Newer & ~Known) ||
      (Header.version == 1 && (Header.rule_count || Header.split_count ||
                               Header.context_count || Newer)) ||
      (Header.layers & ~(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW)))
    return failure("policy with an unknown flag or layer: use a newer Sysweir");
  if (!Header.layers || (Header.log_layers & ~Header.layers))
    return damaged("bad choice of layers");
  if (Header.arch != AUDIT_ARCH_X86_64 && Header.arch != AUDIT_ARCH_AARCH64)
    return damaged("unknown architecture");
  return Error::success();
}

/// Gives the lists, by the place of their first rule.
static Expected<std::map<uint32_t, ArgumentRules>>
takeRules(Bytes &In, const sysflow_header &Header, Policy &P) {
  std::map<uint32_t, ArgumentRules> Lists = {{SYSFLOW_NO_RULE, {}}};
  ArgumentRules *Current = nullptr;
  sysflow_rule Last = {};
  for (uint32_t I = 0; I < Header.rule_count; ++I) {
    auto R = take<sysflow_rule>(In);
    if (!I || R.list != Last.list)
      Current = &Lists[I];
    Rules &Choices = (*Current)[R.argument];
    Choices.push_back({R.mask, R.value});
    bool IsOfState = R.list < P.States.size();
    if (std::tie(R.list, R.argument) < std::tie(Last.list, Last.argument) ||
        R.argument >= SYSWEIR_ARGUMENTS || (R.value & ~R.mask) ||
        Choices.size() > SYSFLOW_MAX_CHOICES ||
        (IsOfState ? !P.States[R.list].Number : !Header.split_count))
      return damaged("a bad rule");
    if (IsOfState)
      P.States[R.list].Arguments[R.argument].push_back(Choices.back());
    Last = R;
  }
  return Lists;
}

static Error takeContexts(Bytes &In, const sysflow_header &Header, Policy &P) {
  P.Contexts.resize(Header.context_count);
  for (Policy::Context &C : P.Contexts) {
    C.Phase = take<uint16_t>(In);
    while (C.Splits.size() < P.nodeCount())
      C.Splits.push_back(take<uint16_t>(In));
  }
  for (const Policy::Context &C : P.Contexts)
    for (auto [Node, Split] : enumerate(C.Splits))
      if (Split != SYSFLOW_NO_SPLIT &&
          (Split >= P.Splits.size() || P.Splits[Split].Node != Node ||
           P.Contexts[P.Splits[Split].Context].Phase < C.Phase))
        return damaged("a bad context");
  return Error::success();
}

Expected<Policy> decodePolicy(Bytes Section) {
  Bytes In = Section;
  sysflow_header Header = {};
  if (Error E = takeHeader<sysflow_header>(In, SYSFLOW_MAGIC, SYSFLOW_VERSION)
                    .moveInto(Header))
    return std::move(E);
  if (Error E = checkHeader(Header))
    return std::move(E);

  Policy P;
  P.Architecture =
      Header.arch == AUDIT_ARCH_X86_64 ? Arch::X86_64 : Arch::AArch64;
  P.RefusesLibraries = Header.flags & SYSFLOW_FLAG_NO_LIBRARIES;
  P.MakesCode = Header.flags & SYSFLOW_FLAG_MAKES_CODE;
  P.CallsDlopen = Header.flags & SYSFLOW_FLAG_CALLS_DLOPEN;
  if (Header.flags & SYSFLOW_FLAG_MODULES)
    if (Error E =
            takeModules(Section.drop_front(alignTo(encodedSize(Header), 8)), P))
      return std::move(E);
  P.Layers = Header.layers;
  P.LogLayers = Header.log_layers;

  size_t RowSize = rowBytes(Header.state_count);
  Bytes Rows = Section.slice(rowsOffset(Header), Header.row_count * RowSize);
  bool Sound = true;
  auto Row = [&](uint32_t Number) {
    Sound &= P.hasFlow() ? Number < Header.row_count : !Number;
    Policy::Row Result(P.hasFlow() && Sound ? Header.state_count : 0);
    for (unsigned State = 0; State < Result.size(); ++State)
      Result[State] = Rows[Number * RowSize + State / 8] >> State % 8 & 1;
    return Result;
  };

  P.Start = Row(Header.start_row);
  P.Handler = Row(Header.handler_row);
  for (uint32_t I = 0; I < Header.state_count; ++I) {
    auto S = take<sysflow_state>(In);
    Sound &= S.flags <= SYSFLOW_STATE_ANY || S.flags == RangeFlags;
    P.States.push_back({S.site, S.flags ? std::nullopt : std::optional(S.nr),
                        Row(S.row), S.flags == RangeFlags ? S.nr : 0});
  }
  for (uint32_t I = 0; I < Header.landing_count; ++I) {
    auto L = take<sysflow_landing>(In);
    P.Landings.push_back({L.address, Row(L.row)});
  }
  In = In.drop_front(Rows.size());
  auto Lists = takeRules(In, Header, P);
  if (!Lists)
    return Lists.takeError();
  for (uint32_t I = 0; I < Header.split_count; ++I) {
    auto S = take<sysflow_split>(In);
    if (!P.hasFlow() || S.node >= P.nodeCount() ||
        S.context >= Header.context_count || !Lists->count(S.rule))
      return damaged("a bad split");
    P.Splits.push_back({S.node, S.context, Row(S.row), Lists->at(S.rule)});
  }
  if (!Sound)
    return damaged("a state has an unknown flag, or a row that does not exist");
  if (Error E = takeContexts(In, Header, P))
    return std::move(E);
  return P;
}

} // namespace sysweir
