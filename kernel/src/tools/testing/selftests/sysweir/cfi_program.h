/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Assembles an arm64 program for the cfi layer, and its .sfp section with it.
 * Origin and flow let any number come from each site, in any order.
 */
#ifndef SYSWEIR_TEST_CFI_PROGRAM_H
#define SYSWEIR_TEST_CFI_PROGRAM_H

#include <elf.h>

#include "policy.h"

#define LOAD_ADDRESS	0x400000
#define LARGEST_PAGE	0x10000
#define MAX_WORDS	1024
#define MAX_SITES	4
/* Enough for a whole page between the table's ends. */
#define PATCH_COUNT	(3 * LARGEST_PAGE / 4)
#define NO_LINK		(-1)
#define AT(field)	offsetof(struct program, field)

/* The records of each kind fill their arrays, so that this is the section. */
struct section {
	struct sfp_header header;
	struct sfp_state states[MAX_WORDS];
	struct sfp_range ranges[MAX_WORDS + 1];
	struct sfp_site sites[MAX_SITES];
	struct sfp_link links[MAX_SITES];
	struct sfp_patch patches[PATCH_COUNT];
};

struct program {
	Elf64_Ehdr header;
	Elf64_Phdr text, data, flow, cfi;
	uint32_t code[MAX_WORDS];

	/* The second segment. */
	_Alignas(LARGEST_PAGE) struct encoded policy;
	_Alignas(8) struct section sfp;
	uint64_t link_values[MAX_SITES];
	uint32_t patch_values[PATCH_COUNT];
	/* Not in any segment. */
	struct policy sites;
	uint32_t length, state, state_count;
};

static inline void emit(struct program *p, uint32_t word)
{
	p->sfp.ranges[p->length].state = p->state;
	p->code[p->length++] = word;
}

static inline void emit_move(struct program *p, int to, uint32_t value)
{
	emit(p, 0xd2800000 | (value & 0xffff) << 5 | to);	/* movz */
	emit(p, 0xf2a00000 | (value >> 16) << 5 | to);		/* movk, lsl #16 */
}

static inline void emit_update(struct program *p)
{
	emit(p, 0x9adc339c);					/* pacga x28, x28, x28 */
	p->sfp.states[p->state_count] = (struct sfp_state){ p->state, SFP_STATE_SALTED };
	p->state = p->state_count++;
}

/* Into a new root. */
static inline struct sfp_patch emit_xor(struct program *p, uint32_t word)
{
	struct sfp_patch patch = { p->state, p->state_count++ };

	emit(p, word);
	p->state = patch.to;
	return patch;
}

static inline uint32_t slot_address(int slot)
{
	return LOAD_ADDRESS + AT(patch_values) + slot * sizeof(uint32_t);
}

static inline void emit_patch(struct program *p, int slot)
{
	emit_move(p, 27, slot_address(slot));
	emit(p, 0xb940037b);					/* ldr w27, [x27] */
	p->sfp.patches[slot] = emit_xor(p, 0xca1b839c);		/* eor x28, x28, x27, lsl #32 */
}

static inline struct sfp_site *emit_call(struct program *p, int linked, int nr)
{
	int index = p->sites.count;
	struct sfp_site *site = &p->sfp.sites[index];

	if (linked != NO_LINK) {
		emit_move(p, 27, LOAD_ADDRESS + AT(link_values) + index * sizeof(uint64_t));
		emit(p, 0xf940037b);				/* ldr x27, [x27] */
		p->sfp.links[index] = (struct sfp_link){ emit_xor(p, 0xca1b039c), linked };
	}
	emit_move(p, 8, nr);
	*site = (struct sfp_site){ p->sfp.ranges[p->length].address, p->state, p->state_count++ };
	add_state_at(&p->sites, site->address, ANY_NUMBER);
	emit(p, 0xd4000001);					/* svc #0 */
	p->state = site->after;
	return site;
}

static inline void begin_program(struct program *p)
{
	size_t data = AT(sites) - AT(policy);

	memset(p, 0, sizeof(*p));
	p->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1 },
		.e_type = ET_EXEC,
		.e_machine = TEST_ELF_MACHINE,
		.e_entry = LOAD_ADDRESS + AT(code),
		.e_phoff = AT(text),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 4,
	};
	p->text = (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, 0, LOAD_ADDRESS, 0, AT(policy), AT(policy) };
	p->data = (Elf64_Phdr){ PT_LOAD, PF_R, AT(policy), LOAD_ADDRESS + AT(policy), 0, data, data };
	p->flow = (Elf64_Phdr){ PT_SYSWEIR_FLOW, PF_R, AT(policy) };
	p->cfi = (Elf64_Phdr){ PT_SYSWEIR_CFI, PF_R, AT(sfp), LOAD_ADDRESS + AT(sfp), 0, sizeof(p->sfp) };
	p->sfp.header = (struct sfp_header){
		.magic = SFP_MAGIC,
		.version = SFP_VERSION,
		.header_size = sizeof(p->sfp.header),
		.size = sizeof(p->sfp),
		.arch = AUDIT_ARCH_AARCH64,
		.state_count = MAX_WORDS,
		.range_count = MAX_WORDS + 1,
		.site_count = MAX_SITES,
		.link_count = MAX_SITES,
		.patch_count = PATCH_COUNT,
	};
	for (int i = 0; i <= MAX_WORDS; i++)
		p->sfp.ranges[i] = (struct sfp_range){ p->header.e_entry + 4 * i, SFP_NO_STATE };
	for (int i = 0; i < MAX_SITES; i++)
		p->sfp.sites[i].address = LOAD_ADDRESS + AT(policy) + i;
	p->state_count = 1;
}

/* It exits with the negation of x0: zero, or the errno of its latest call. */
static inline void end_program(struct program *p)
{
	emit(p, 0xcb0003e0);					/* neg x0, x0 */
	emit_call(p, __NR_exit_group, __NR_exit_group);
	for (int row = 0; row < ROW_COUNT; row++)
		p->sites.rows[row] = (1 << p->sites.count) - 1;
	p->policy = encode(&p->sites);
	p->flow.p_filesz = p->policy.header.size;
}

#endif /* SYSWEIR_TEST_CFI_PROGRAM_H */
