# SPDX-License-Identifier: GPL-2.0

CFLAGS += -Wall -O2 $(KHDR_INCLUDES)

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
LOCAL_HDRS += common.h policy.h sites.h

include ../lib.mk
