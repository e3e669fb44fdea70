// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_STUB_H
#define SYSEMBED_STUB_H

#include "sysweir/Bpf.h"

namespace sysembed {

/// The contents of the injected section, but for the entry point.
llvm::Expected<std::vector<uint8_t>> buildStub(const sysweir::Image &Program,
                                               const sysweir::BpfProgram &Bpf,
                                               bool SpecAllow);

/// Those with which the stub installs its filter.
void addStubCalls(sysweir::AllowedCalls &Calls);

} // namespace sysembed

#endif
