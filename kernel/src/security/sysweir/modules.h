/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_MODULES_H
#define _SECURITY_SYSWEIR_MODULES_H

#include "flow.h"

unsigned long sysweir_mapped_site(unsigned long ip);
unsigned long sysweir_site_of(unsigned long ip);
const struct sysflow_module *sysweir_module_at(const struct sysweir_flow *flow, unsigned long site);

int sysweir_check_loader(const struct sysweir_flow *flow, struct file *loader, const char **why);
int sysweir_bind_at_exec(unsigned long load_bias);
int sysweir_check_mapping(struct file *file, unsigned long reqprot, unsigned long prot,
			  unsigned long flags);
int sysweir_check_rights(struct vm_area_struct *vma, unsigned long prot);

#endif /* _SECURITY_SYSWEIR_MODULES_H */
