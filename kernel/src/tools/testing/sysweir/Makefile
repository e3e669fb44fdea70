# SPDX-License-Identifier: GPL-2.0-only
#
# libFuzzer programs for Sysweir's parsers, from the source that the kernel compiles.
# Usage: make O=directory

O ?= .
CC := clang
ROOT := ../../..
SOURCES := $(addprefix $(ROOT)/security/sysweir/,elf.c flow.c set.c validate.c validate_filter.c \
	validate_sfp.c)
FUZZERS := $(addprefix $(O)/,filter sections sequence sfp sysflow)

# shim.h stands in for the first, and user space's own header for the second.
EMPTY := bitmap bits build_bug buildid crc32 err file fs log2 math minmax mm random refcount sched \
	 sched/signal sizes slab string sysweir time64
OURS := $(O)/include/linux/sysweir_nodes.h $(O)/include/uapi/linux/sysweir.h
STUBS := $(EMPTY:%=$(O)/include/linux/%.h) $(O)/include/uapi/linux/audit.h \
	 $(O)/include/uapi/linux/filter.h $(OURS)

CFLAGS := -O1 -g -Wall -Werror -fno-strict-aliasing -fsanitize=fuzzer,address,undefined \
	  -fno-sanitize-recover=all -I$(O)/include -I$(ROOT)/security/sysweir -include shim.h
OBJECTS := $(patsubst $(ROOT)/security/sysweir/%.c,$(O)/%.o,$(SOURCES))
HEADERS := $(wildcard *.h $(ROOT)/security/sysweir/*.h) $(STUBS)

.SECONDARY:
all: $(FUZZERS)

$(FUZZERS): $(O)/%: %.c $(OBJECTS) $(HEADERS)
	$(CC) $(CFLAGS) $< $(OBJECTS) -lz -o $@

$(O)/%.o: $(ROOT)/security/sysweir/%.c $(HEADERS)
	$(CC) $(CFLAGS) -c $< -o $@

$(OURS): $(O)/%: $(ROOT)/%
	install -D -m 644 $< $@

$(O)/include/%.h:
	install -D -m 644 /dev/null $@
