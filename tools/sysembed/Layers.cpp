// SPDX-License-Identifier: MIT

#include "Layers.h"
#include "Summary.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Expected<std::vector<uint8_t>>
derivePolicy(Policies &Source, Input &File, StringRef Named, uint32_t Wanted) {
  auto Refuse = [&](StringRef Layer, const Twine &Why, StringRef Instead) {
    return fileError(File.path(),
                     failure("cannot enforce " + Layer + ", because " + Why +
                             "; ask for --layers " + Instead));
  };
  Extraction Found = {};
  if (Error E =
          Source.derive(Named, &Found, Wanted & ~SYSWEIR_LAYER_CFI).takeError())
    return std::move(E);
  if (!Found.OriginObstacle.empty())
    return Refuse("origin", Found.OriginObstacle, "set");
  if (Wanted & SYSWEIR_LAYER_CFI)
    return Refuse("cfi", "only sysweir-cc can instrument a program",
                  "set,origin");
  if (!Found.FlowObstacle.empty())
    return Refuse("flow", Found.FlowObstacle, "set,origin");

  for (const Policy::State &S : Found.Layers.States)
    if (!S.Number)
      warn(describeOpenSite(File, S));
  if (Found.Layers.RefusesLibraries)
    warn("under origin it can load no library, such as a name service or a "
         "converter of glibc's: that fails as if none were installed");
  return encodePolicy(Found.Layers);
}

Expected<Layers> chooseLayers(Policies &Source, Input &File,
                              const Arguments &Args) {
  Layers Chosen;
  uint32_t Wanted = 0;
  for (StringRef Name :
       split(Args.has(OPT_layers) ? Args.value(OPT_layers) : "set", ',')) {
    Name = Name.trim();
    const Layer *Known = find_if(AllLayers, [&](const Layer &L) {
      return Name.equals_insensitive(L.Name);
    });
    if (Known != std::end(AllLayers))
      Wanted |= Known->Bit;
    else if (Name.equals_insensitive("set"))
      Chosen.HasSet = true;
    else
      return failure("--layers: unknown layer '" + printable(Name) +
                     "': use set, origin or flow");
  }
  for (OptionId OfSet : {OPT_policy, OPT_bpf, OPT_type, OPT_action})
    if (!Chosen.HasSet && Args.has(OfSet))
      return failure(spelling(OfSet) +
                     " is for the set, which --layers leaves out");
  if (!Wanted)
    return Chosen;

  if (!File.image().policy()) {
    if (Error E = derivePolicy(Source, File, Args.Operands[0], Wanted)
                      .moveInto(Chosen.NewPolicy))
      return std::move(E);
    return Chosen;
  }
  Expected<Confinement> Carried = File.confinement();
  if (!Carried)
    return Carried.takeError();
  for (const Layer &L : AllLayers)
    if (Wanted & L.Bit & ~Carried->layers())
      return fileError(File.path(),
                       failure("its policy lacks " + L.Name +
                               ", which only a link with -fsysweir=" + L.Name +
                               " can add"));
  return Chosen;
}

} // namespace sysembed
