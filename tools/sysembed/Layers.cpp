// SPDX-License-Identifier: MIT

#include "Layers.h"
#include "Summary.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Error derivePolicy(Policies &Source, Input &File, const Arguments &Args,
                          uint32_t Wanted, uint32_t Logged, Layers &Chosen) {
  auto Refuse = [&](StringRef Layer, const Twine &Why, StringRef Instead) {
    return fileError(File.path(),
                     failure("cannot enforce " + Layer + ", because " + Why +
                             "; ask for --layers " + Instead));
  };
  auto Drop = [&](uint32_t Lost, const std::string &Why) {
    for (const std::string &Name : layerNames(false, Lost)) {
      warn(Twine("dropped ") + Name + ", because " + Why);
      raw_string_ostream(Chosen.Dropped) << Name << '\0' << Why << '\0';
    }
  };
  bool MayFallBack = Args.has(OPT_fallback);
  Extraction Found = {};
  if (Error E = Source
                    .derive(Args.Operands[0], &Found,
                            Wanted & ~SYSWEIR_LAYER_CFI, Logged)
                    .moveInto(Chosen.Own))
    return E;
  // Something must be left.
  if (!Found.OriginObstacle.empty() && !(MayFallBack && Chosen.HasSet))
    return Refuse("origin", Found.OriginObstacle, "set");
  if (Wanted & SYSWEIR_LAYER_CFI)
    return Refuse("cfi", "only sysweir-cc can instrument a program",
                  "set,origin");
  if (!Found.OriginObstacle.empty()) {
    Drop(Wanted, Found.OriginObstacle);
    return Error::success();
  }
  if (!Found.FlowObstacle.empty() &&
      !(MayFallBack && (Wanted & SYSWEIR_LAYER_ORIGIN)))
    return Refuse("flow", Found.FlowObstacle, "set,origin");

  if (Error E = encodePolicy(Found.Layers).moveInto(Chosen.NewPolicy)) {
    bool HasFlow = Found.Layers.hasFlow();
    if (!MayFallBack ||
        !(HasFlow ? Wanted & SYSWEIR_LAYER_ORIGIN : Chosen.HasSet))
      return fileError(File.path(), std::move(E));
    // Without the advice, which is for a link.
    Drop(HasFlow ? SYSWEIR_LAYER_FLOW : Wanted,
         StringRef(toString(std::move(E))).split(':').first.str());
    return HasFlow ? derivePolicy(Source, File, Args, SYSWEIR_LAYER_ORIGIN,
                                  Logged, Chosen)
                   : Error::success();
  }
  if (!Found.FlowObstacle.empty())
    Drop(SYSWEIR_LAYER_FLOW, Found.FlowObstacle);
  for (const std::string &Warning : Found.LayerWarnings)
    warn(Warning);
  if (Found.Layers.RefusesLibraries)
    warn("under origin it can load no library, such as a name service or a "
         "converter of glibc's: that fails as if none were installed");
  return Error::success();
}

/// SYSWEIR_LAYER_*. Without \p HasSet, the list may not name the set.
static Expected<uint32_t> parseLayers(OptionId Option, StringRef List,
                                      bool *HasSet) {
  uint32_t Bits = 0;
  for (StringRef Name : split(List, ',')) {
    Name = Name.trim();
    const Layer *Known = find_if(AllLayers, [&](const Layer &L) {
      return Name.equals_insensitive(L.Name);
    });
    if (Known != std::end(AllLayers))
      Bits |= Known->Bit;
    else if (HasSet && Name.equals_insensitive("set"))
      *HasSet = true;
    else
      return failure(spelling(Option) + ": unknown layer '" + printable(Name) +
                     "': use " + (HasSet ? "set, " : "") + "origin or flow");
  }
  return Bits;
}

Expected<Layers> chooseLayers(Policies &Source, Input &File,
                              const Arguments &Args) {
  Layers Chosen;
  uint32_t Wanted = 0, Logged = 0;
  if (Error E =
          parseLayers(OPT_layers,
                      Args.has(OPT_layers) ? Args.value(OPT_layers) : "set",
                      &Chosen.HasSet)
              .moveInto(Wanted))
    return std::move(E);
  if (Args.has(OPT_log_layers))
    if (Error E =
            parseLayers(OPT_log_layers, Args.value(OPT_log_layers), nullptr)
                .moveInto(Logged))
      return std::move(E);
  if (Logged & ~Wanted)
    return failure("--log-layers names a layer that --layers leaves out");
  for (OptionId OfSet : {OPT_policy, OPT_bpf, OPT_type, OPT_action})
    if (!Chosen.HasSet && Args.has(OfSet))
      return failure(spelling(OfSet) +
                     " is for the set, which --layers leaves out");
  if (!Wanted)
    return Chosen;

  // A dynamic program's libraries may have changed since.
  if (!File.image().policy() || File.image().hasLoader()) {
    Chosen.ReplacesPolicy = true;
    if (auto Earlier = expectedToStdOptional(File.policy());
        Earlier && !Args.has(OPT_log_layers))
      Logged = Earlier->LogLayers;
    if (Error E = derivePolicy(Source, File, Args, Wanted, Logged, Chosen))
      return std::move(E);
    return Chosen;
  }
  Expected<Confinement> Carried = File.confinement();
  if (!Carried)
    return Carried.takeError();
  if (Logged & ~Carried->logLayers())
    return fileError(File.path(),
                     failure("it has a policy already: link with "
                             "-fsysweir-log, or embed into the original"));
  for (const Layer &L : AllLayers)
    if (Wanted & L.Bit & ~Carried->layers())
      return fileError(File.path(),
                       failure("its policy lacks " + L.Name +
                               ", which only a link with -fsysweir=" + L.Name +
                               " can add"));
  return Chosen;
}

} // namespace sysembed
