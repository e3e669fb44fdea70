# Everything is built into build/. Each step is a script, run by scripts/step.sh,
# and a stamp in build/stamps/ says when it last succeeded.

ARCH ?= x86_64 aarch64
LINUX ?= /usr/src/linux-source-6.12.tar.xz

ifneq ($(filter-out x86_64 aarch64,$(ARCH)),)
$(error unknown ARCH '$(ARCH)': use x86_64, aarch64 or both)
endif

S := build/stamps
step = @scripts/step.sh $@
files = $(shell find $1 -type f ! -name '*.pyc')
# The words of a stamp's stem, as in app-NAME-ARCH-LEVEL.
part = $(word $1,$(subst -, ,$*))

.NOTPARALLEL:
.SECONDARY:
.SECONDEXPANSION:
.SUFFIXES:
.PHONY: all help sysembed demo kselftest test test-apps test-debian test-random test-seccomp lint clean FORCE

# What it takes to compile a program for an architecture, and to run it there.
compiler = $S/plugin $S/linker $S/sysroot-$1
guest = $S/python $S/sysembed $S/kernel-$1 $S/init-$1 $(if $(filter aarch64,$1),$S/tools-$1)

all: $(foreach a,$(ARCH),$(call compiler,$a) $(call guest,$a))
	@echo "The commands are in build/bin."

help:
	@echo 'make              the commands, in build/bin'
	@echo 'make sysembed     that command alone'
	@echo 'make demo         BusyBox confined, and a hijack stopped, on x86-64'
	@echo 'make kselftest    boot the kernel and run its selftests'
	@echo 'make test         all but the four below'
	@echo 'make test-apps    real applications under their own tests (APP=name for one)'
	@echo "make test-debian  policies for Debian's own programs; needs root"
	@echo 'make test-random  generated programs (COUNT=1000, SEED=0)'
	@echo "make test-seccomp the kernel's seccomp selftests, with Sysweir and without"
	@echo 'make lint'
	@echo 'make clean'
	@echo 'Variables: ARCH=x86_64|aarch64, LINUX=tarball or tree, JOBS=N, SYSWEIR_CACHE=directory'

sysembed: $S/sysembed

demo: $(call compiler,x86_64) $(call guest,x86_64) $S/app-busybox-x86_64-flow
	@examples/demo.sh

kselftest: $(foreach a,$(ARCH),$(call guest,$a) $S/kselftests-$a)
	@for arch in $(ARCH); do scripts/run-kselftests.sh $$arch || exit; done

test: all $S/unit-tests $(ARCH:%=$S/kselftests-%) \
		$(foreach a,$(ARCH),$S/app-busybox-$a-flow $S/app-busybox-$a-none) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) --ignore=tests/apps --ignore=tests/debian --ignore=tests/seccomp $(PYTEST_ARGS)

APP ?= $(basename $(notdir $(filter-out %/libevent.toml,$(wildcard recipes/*.toml))))
test-apps: all $(foreach a,$(ARCH),$S/app-busybox-$a-none $(foreach p,$(APP),$S/app-$p-$a-none $S/app-$p-$a-flow)) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) $(APP:%=--app=%) -raP tests/apps $(PYTEST_ARGS)

test-debian: $(foreach a,$(ARCH),$S/debian-$a) $S/sysembed $(if $(filter aarch64,$(ARCH)),$(call guest,aarch64)) \
		| packages-test packages-apps
	@tests/run.sh $(ARCH:%=--arch=%) -raP tests/debian $(PYTEST_ARGS)

COUNT ?= 1000
SEED ?= 0
test-random: all | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) --programs=$(COUNT) --seed=$(SEED) tests/random $(PYTEST_ARGS)

test-seccomp: $(foreach a,$(ARCH),$(call guest,$a) $S/baseline-$a $S/seccomp-tests-$a) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) -raP tests/seccomp $(PYTEST_ARGS)

lint: $S/linux-overlay $S/linker $S/unit-tests $S/sysroot-x86_64 | packages-lint
	@scripts/lint.sh

clean:
	rm -rf build

packages-%: FORCE
	@scripts/packages.sh $*

# The kernel

# Rewritten only when the user names another source.
$S/linux-choice: FORCE
	@mkdir -p $S && echo '$(LINUX)' | cmp -s - $@ || echo '$(LINUX)' >$@

$S/linux-source: $S/linux-choice $(wildcard $(LINUX)) scripts/linux-source.sh $(call files,kernel/patches) \
		| packages-host packages-guest $(if $(filter file,$(origin LINUX)),packages-linux)
	$(step) scripts/linux-source.sh '$(LINUX)'

$S/linux-overlay: $S/linux-source $(call files,kernel/src)
	$(step) scripts/linux-overlay.sh

$S/kernel-%: $S/linux-overlay scripts/kernel.sh $(call files,kernel/configs) | packages-%
	$(step) scripts/kernel.sh $*

$S/baseline-%: $S/linux-overlay scripts/kernel.sh $(call files,kernel/configs) | packages-%
	$(step) scripts/kernel.sh $* baseline

# The toolchain

cmake_files := VERSION CMakeLists.txt scripts/cmake.sh
facts_files := $(call files,analysis/include) analysis/lib/Facts.cpp

$S/sysembed: $(cmake_files) $(call files,analysis tools/sysembed) | packages-host
	$(step) scripts/cmake.sh sysembed

$S/plugin: $(cmake_files) $(facts_files) $(call files,llvm-passes) | packages-host
	$(step) scripts/cmake.sh sysweir-plugin

$S/llvm-source: scripts/llvm-source.sh $(call files,lld-patches/patches) | packages-guest
	$(step) scripts/llvm-source.sh

$S/linker: $S/llvm-source $(cmake_files) $(filter-out analysis/lib/stock/%,$(call files,analysis llvm-passes lld-patches)) \
		| packages-host
	$(step) scripts/cmake.sh -DSYSWEIR_LLD_SOURCE=$(CURDIR)/build/src/llvm/lld ld.lld

$S/python: VERSION scripts/python-tools.sh tools/launcher.py.in $(call files,tools/cc tools/run/sysweir_run) \
		| packages-guest
	$(step) scripts/python-tools.sh

$S/sysroot-%: $S/plugin $(call files,musl-instrumented kernel/src/include/uapi) \
		| $S/python $S/linker $S/linux-overlay packages-%
	$(step) musl-instrumented/sysroot.sh $*

# What is built with it

$S/init-%: $S/sysroot-% scripts/guest-init.sh $(call files,tools/run/guest)
	$(step) scripts/guest-init.sh $*

$S/tools-%: $S/app-busybox-%-none scripts/guest-tools.sh
	$(step) scripts/guest-tools.sh $*

$S/app-%: recipes/$$(call part,1).toml scripts/recipe.py $S/sysroot-$$(call part,2) \
		$$(if $$(filter none,$$(call part,3)),,$S/linker) | $$(if $$(filter busybox,$$(call part,1)),,packages-apps)
	$(step) scripts/recipe.py --cc=$(CURDIR)/scripts/cached-cc.sh $(subst -, ,$*)

$S/kselftests-%: $S/sysroot-% $S/linux-overlay scripts/kselftests.sh
	$(step) scripts/kselftests.sh $*

$S/seccomp-tests-%: $S/sysroot-% scripts/seccomp-tests.sh | packages-test
	$(step) scripts/seccomp-tests.sh $*

$S/debian-%: scripts/debian-root.sh | packages-debian
	$(step) scripts/debian-root.sh $*

$S/unit-tests: $(cmake_files) $(call files,analysis tests/unit) | packages-host packages-test
	$(step) scripts/cmake.sh -DSYSWEIR_UNIT_TESTS=ON sysweir-unit-tests
