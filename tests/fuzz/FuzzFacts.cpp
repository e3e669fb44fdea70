// The reader of facts. What it accepts of the layout must survive the writer.

#include "Fuzz.h"
#include "sysweir/Facts.h"

using namespace llvm;
using namespace sysweir;

void fuzz(Bytes Input) {
  std::optional<Facts> Known = accepted(decodeFacts(Input));
  if (!Known)
    return;
  std::string Written = encodeLayout(Known->Linked);
  std::optional<Facts> Again =
      accepted(decodeFacts(arrayRefFromStringRef(Written)));
  require(Again && encodeLayout(Again->Linked) == Written);
}
