// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_PIPELINEHOOK_H
#define SYSWEIR_PASSES_PIPELINEHOOK_H

namespace sysweir {

/// Makes every code generator that this process sets up later record facts.
void installBackendPass();

} // namespace sysweir

#endif
