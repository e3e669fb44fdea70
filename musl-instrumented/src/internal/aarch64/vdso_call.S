// SPDX-License-Identifier: MIT
//
// long __vdso_call(first, second, function)
//
// The vDSO is not instrumented, and returns x28 as it got it. A bare call
// through x27 tells the linker so.
#ifdef __SYSWEIR_CFI__
.global __vdso_call
.hidden __vdso_call
.type __vdso_call, %function
__vdso_call:
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	mov x27, x2
	BLR x27
	ldp x29, x30, [sp], #16
	ret
.size __vdso_call, . - __vdso_call
#endif
