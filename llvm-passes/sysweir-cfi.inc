// SPDX-License-Identifier: MIT
//
// Instruments AArch64 assembly for the cfi layer. Include it at the top of a .S
// file that leaves x27 and x28 alone, writes its mnemonics in lower case, and
// branches to labels, never by a distance. Without -fsysweir=cfi it does
// nothing.
//
// Every branch, call, return and svc becomes a macro that first updates the
// state and patches it. An upper-case mnemonic names the bare instruction.
// The compiler puts the same macros around inline assembly.
#if defined(__ASSEMBLER__) && defined(__SYSWEIR_CFI__)
// Tells the linker that this object needs the layer.
.pushsection .sysweir.cfi, "e"
.popsection
.macro sysweir_cfi_define name, bare
.macro \name operands:vararg
// pacga x28, x28, x28
.inst 0x9adc339c
// adrp x27, 0 and ldr w27, [x27], which the linker points at a slot
.inst 0x9000001b, 0xb940037b
eor x28, x28, x27, lsl #32
\bare \operands
.endm
.endm
.macro sysweir_cfi_purge name, bare
.purgem \name
.endm
.macro sysweir_cfi_each action
\action b, B
\action bl, BL
\action br, BR
\action blr, BLR
\action ret, RET
\action svc, SVC
\action cbz, CBZ
\action cbnz, CBNZ
\action tbz, TBZ
\action tbnz, TBNZ
.irp if, eq, ne, cs, hs, cc, lo, mi, pl, vs, vc, hi, ls, ge, lt, gt, le
\action b.\if, B.\if
\action b\if, B.\if
.endr
.endm
.macro sysweir_cfi_end
sysweir_cfi_each sysweir_cfi_purge
.irp part, define, purge, each, end
.purgem sysweir_cfi_\part
.endr
.endm
sysweir_cfi_each sysweir_cfi_define
#endif
