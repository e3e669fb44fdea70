# SPDX-License-Identifier: GPL-2.0

CFLAGS += -Wall -O2 -pthread $(KHDR_INCLUDES)

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
TEST_GEN_FILES := key.der cert.der
EXTRA_CLEAN := $(OUTPUT)/key.pem
LOCAL_HDRS += $(wildcard *.h)

include ../lib.mk

# Their copies get signed or listed, and libraries or a loader would have to be as well.
$(OUTPUT)/exchange_test $(OUTPUT)/runs_test: LDFLAGS += -static
# A copy serves as a loader, whose addresses must be those of its file.
$(OUTPUT)/module_test: LDFLAGS += -static
$(OUTPUT)/exchange_test $(OUTPUT)/module_test: LDLIBS += -lm

$(OUTPUT)/key.pem:
	openssl genpkey -quiet -algorithm rsa -out $@

$(OUTPUT)/key.der: $(OUTPUT)/key.pem
	openssl pkcs8 -topk8 -nocrypt -in $< -outform der -out $@

# The identifier is KEY_ID in signing.h.
$(OUTPUT)/cert.der: $(OUTPUT)/key.pem
	openssl req -x509 -key $< -subj /CN=selftest -addext subjectKeyIdentifier=53574952 \
		-addext authorityKeyIdentifier=none -outform der -out $@
