/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sets IMA appraisal up, and signs files with the kernel's own help.
 */
#ifndef SYSWEIR_TEST_SIGNING_H
#define SYSWEIR_TEST_SIGNING_H

#include <linux/hash_info.h>
#include <linux/keyctl.h>
#include <sys/xattr.h>

#include "puppet.h"
#include "sha256.h"

#define KEY_ID			"SWIR"
#define SIGNATURE_SIZE		256
#define IMA_XATTR_SIGNATURE	3
#define IMA_XATTR_DIGEST	4

/* IMA looks only at files of these groups, so the rest of the system goes on as before. */
#define APPRAISED		64997
#define APPRAISED_AT_EXEC_ONLY	64998
#define MEASURED		64999

static const char ima_rules[] =
	"measure func=FILE_CHECK fgroup=" STRING(MEASURED) "\n"
	"appraise func=BPRM_CHECK fgroup=" STRING(APPRAISED) "\n"
	"appraise func=MMAP_CHECK fgroup=" STRING(APPRAISED) "\n"
	"appraise func=BPRM_CHECK fgroup=" STRING(APPRAISED_AT_EXEC_ONLY) " appraise_type=imasig\n";

static long private_key;

static inline long add_key_from(const char *path, long keyring)
{
	char der[4096];
	int fd = open(path, O_RDONLY);
	ssize_t size = read(fd, der, sizeof(der));

	close(fd);
	return syscall(__NR_add_key, "asymmetric", path, der, size, keyring);
}

/* IMA takes one policy for each boot. */
static inline bool start_appraisal(void)
{
	long keyring = syscall(__NR_add_key, "keyring", "_ima", NULL, 0, KEY_SPEC_USER_KEYRING);
	const char *rule = ima_rules;
	ssize_t taken;
	int fd;

	private_key = add_key_from("key.der", KEY_SPEC_USER_KEYRING);
	if (private_key < 0 || add_key_from("cert.der", keyring) < 0)
		return false;
	mount("none", "/sys/kernel/security", "securityfs", 0, NULL);
	fd = open("/sys/kernel/security/ima/policy", O_WRONLY);
	while (*rule && (taken = write(fd, rule, strlen(rule))) > 0)
		rule += taken;
	return !close(fd) && !*rule;
}

static inline void label(const char *name, gid_t group, const void *value, size_t size)
{
	if (chown(name, 0, group) || setxattr(name, "security.ima", value, size, 0))
		abort();
}

static inline void label_with_hash(const char *name)
{
	uint8_t value[2 + DIGEST_SIZE] = { IMA_XATTR_DIGEST, HASH_ALGO_SHA256 };

	digest_file(name, value + 2);
	label(name, APPRAISED, value, sizeof(value));
}

static inline void sign(const char *name, gid_t group)
{
	struct {
		uint8_t type, version, hash;
		char key_id[4];
		uint8_t size[2], bytes[SIGNATURE_SIZE];
	} value = {
		IMA_XATTR_SIGNATURE, 2, HASH_ALGO_SHA256, KEY_ID,
		{ SIGNATURE_SIZE >> 8, SIGNATURE_SIZE & 0xff },
	};
	struct keyctl_pkey_params sizes = { private_key, DIGEST_SIZE, { SIGNATURE_SIZE } };
	uint8_t digest[DIGEST_SIZE];

	digest_file(name, digest);
	if (syscall(__NR_keyctl, KEYCTL_PKEY_SIGN, &sizes, "enc=pkcs1 hash=sha256", digest,
		    value.bytes) != SIGNATURE_SIZE)
		abort();
	label(name, group, &value, sizeof(value));
}

#endif /* SYSWEIR_TEST_SIGNING_H */
