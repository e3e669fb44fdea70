# Everything is built into build/. Each step is a script, run by scripts/step.sh,
# and a stamp in build/stamps/ says when it last succeeded. A step's prerequisites
# must name all that decides its result, as the cache knows it by their digest.

ARCH ?= x86_64 aarch64
LINUX ?= /usr/src/linux-source-6.12.tar.xz
PREFIX ?= /usr/local
export SYSWEIR_LINUX := $(LINUX)
export SYSWEIR_REVISIONS := $(REVISIONS)

ifneq ($(filter-out x86_64 aarch64,$(ARCH)),)
$(error unknown ARCH '$(ARCH)': use x86_64, aarch64 or both)
endif

S := build/stamps
step = @INPUTS='$^' scripts/step.sh $@
# A step whose outputs, the argument, are kept in the cache.
kept = @INPUTS='$^' OUTPUTS='$1' scripts/step.sh $@
note = @scripts/note.sh $@
L := build/lib/sysweir
files = $(shell find $1 -type f ! -name '*.pyc')
# The words of a stamp's stem, as in app-NAME-ARCH-LEVEL.
part = $(word $1,$(subst -, ,$*))

.NOTPARALLEL:
.SECONDARY:
.SECONDEXPANSION:
.SUFFIXES:
.PHONY: all help cxx sysembed demo image install install-sysembed deb kernel-patches kselftest
.PHONY: bench check test test-apps test-configs test-cxx test-debian test-fuzz test-random test-seccomp test-stress test-wide lint clean FORCE

# What it takes to compile a program for an architecture, and to run it there.
compiler = $S/plugin $S/linker $S/sysroot-$1 $S/shared-$1 $(if $(filter aarch64,$1),$S/sysroot-$1-cfi)
cxx := $(ARCH:%=$S/cxx-%) $(if $(filter aarch64,$(ARCH)),$S/cxx-aarch64-cfi)
guest = $S/python $S/sysembed $S/kernel-$1 $S/init-$1 $(if $(filter aarch64,$1),$S/tools-$1)
# Some fuzzers start from programs of both architectures.
fuzzing := $S/fuzzers $S/shared-x86_64

# sysweir-c++ builds its runtime on first use. From then on it is kept up to date.
all: $(foreach a,$(ARCH),$(call compiler,$a) $(call guest,$a)) $S/data-files $(wildcard $(cxx))
	@echo "The commands are in build/bin."

help:
	@echo 'make              the commands, in build/bin'
	@echo 'make sysembed     that command alone'
	@echo 'make cxx          the C++ runtime now, and not on first use'
	@echo 'make demo         BusyBox confined, and two hijacks stopped, on x86-64'
	@echo 'make image        build examples/appliance.toml, boot it and try it'
	@echo 'make install      into PREFIX=/usr/local; install-sysembed for that command alone'
	@echo 'make deb          Debian packages, in build/deb'
	@echo 'make kernel-patches   a series for git am, in build/kernel-patches'
	@echo 'make kselftest    boot the kernel and run its selftests'
	@echo 'make check        the tests that need no guest'
	@echo 'make test         what CI runs'
	@echo 'make test-wide    the same with more seeds, flags and variants'
	@echo 'make test-apps    real applications under their own tests (APP=name for one)'
	@echo 'make test-configs the kernel without Sysweir, IMA, audit or seccomp; and sparse'
	@echo "make test-cxx     the tests of LLVM's C++ runtimes, and Ninja's"
	@echo "make test-debian  policies for Debian's own programs; needs root"
	@echo 'make test-fuzz    the parsers and the lifter under libFuzzer (FUZZ_SECONDS=600 each)'
	@echo 'make test-random  generated programs (COUNT=1000, SEED=0)'
	@echo "make test-seccomp the kernel's seccomp selftests, with Sysweir and without"
	@echo 'make test-stress  races, failed allocations and the largest policies, under KASAN'
	@echo 'make bench        cost and tightness, into build/bench (PART=name for some)'
	@echo 'make lint'
	@echo 'make clean'
	@echo 'Variables: ARCH=x86_64|aarch64, LINUX=tarball or tree, REVISIONS=NAME=REVISION, JOBS=N, SYSWEIR_CACHE=directory'

sysembed: $S/sysembed

cxx: $(cxx)

demo: $(call compiler,x86_64) $(call guest,x86_64) $S/app-busybox-x86_64-flow
	@examples/demo.sh

image: all | packages-image
	@set -e; for arch in $(ARCH); do \
		build/bin/sysweir-image build examples/appliance.toml --arch $$arch -o build/image/$$arch; \
		build/bin/sysweir-run --image build/image/$$arch sh <examples/try-appliance.sh; \
	done

install: all cxx install-sysembed
	@scripts/install.sh '$(DESTDIR)$(PREFIX)' sysweir

install-sysembed: $S/sysembed | packages-install
	@scripts/install.sh '$(DESTDIR)$(PREFIX)' sysembed

deb: all cxx | packages-install
	@scripts/deb.sh sysembed build/deb && scripts/deb.sh sysweir build/deb

kernel-patches: | packages-install
	@scripts/kernel-patches.sh '$(CURDIR)/build/kernel-patches'

kselftest: $(foreach a,$(ARCH),$(call guest,$a) $S/kselftests-$a)
	@for arch in $(ARCH); do scripts/run-kselftests.sh $$arch || exit; done

tested = cxx $S/sbom-validator $S/unit-tests $(fuzzing) $(ARCH:%=$S/kselftests-%) $(ARCH:%=$S/app-busybox-%-flow)
run_tests = @tests/run.sh $(ARCH:%=--arch=%) $(addprefix --ignore=tests/,apps debian seccomp stress)

# These come first: they may upgrade libc's headers, and ccache would then miss all that was built before.
test_packages := packages-test packages-image packages-install

check: $(test_packages) all cxx $S/unit-tests $(fuzzing)
	$(run_tests) --no-guest $(PYTEST_ARGS)

test: $(test_packages) all $(tested)
	$(run_tests) $(PYTEST_ARGS)

test-wide: $(test_packages) all $(tested)
	$(run_tests) --wide $(PYTEST_ARGS)

# The tests of "images" build what they need themselves.
APP ?= $(filter-out googletest libevent openssl pcre2 zlib,$(basename $(notdir $(wildcard recipes/*.toml)))) images
levels = none flow $(if $(filter aarch64,$1),cfi)
test-apps: all cxx $S/sbom-validator $(foreach a,$(ARCH),$S/app-busybox-$a-none $(foreach l,$(call levels,$a),$(patsubst %,$S/app-%-$a-$l,$(filter-out images,$(APP))))) \
		| packages-test packages-image packages-install packages-debian
	@tests/run.sh $(ARCH:%=--arch=%) $(APP:%=--app=%) -raP tests/apps $(PYTEST_ARGS)

# AArch64's root is only unpacked, so x86-64's lists the files of a package for both.
test-debian: $S/debian-x86_64 $S/debian-services $(call guest,x86_64) $(ARCH:%=$S/debian-%) $S/sysembed $(if $(filter aarch64,$(ARCH)),$(call guest,aarch64)) \
		| packages-test packages-apps packages-image
	@tests/run.sh $(ARCH:%=--arch=%) -raP tests/debian $(PYTEST_ARGS)

test-cxx: all cxx $(ARCH:%=$S/app-ninja-%-flow) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) -raP tests/apps/test_cxx_suites.py $(PYTEST_ARGS)

test-configs: $(ARCH:%=$S/kernel-%) | packages-configs
	@for arch in $(ARCH); do scripts/kernel-configs.sh $$arch || exit; done

FUZZ_SECONDS ?= 600
test-fuzz: $(foreach a,$(ARCH),$(call compiler,$a)) $S/sysembed $(fuzzing) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) --fuzz-seconds=$(FUZZ_SECONDS) -raP tests/fuzz $(PYTEST_ARGS)

COUNT ?= 1000
SEED ?= 0
test-random: all | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) --programs=$(COUNT) --seed=$(SEED) tests/random $(PYTEST_ARGS)

test-seccomp: $(foreach a,$(ARCH),$(call guest,$a) $S/baseline-$a $S/seccomp-tests-$a) | packages-test
	@tests/run.sh $(ARCH:%=--arch=%) -raP tests/seccomp $(PYTEST_ARGS)

# One guest at a time, as each has two CPUs.
test-stress: all $(ARCH:%=$S/stress-%) $(ARCH:%=$S/kselftests-%) | packages-test packages-image packages-stress
	@JOBS=1 tests/run.sh $(ARCH:%=--arch=%) -raP tests/stress $(PYTEST_ARGS)

bench_apps := $(addsuffix -flow,$(foreach n,busybox coreutils dnsmasq memcached nginx pwgen redis sqlite,$(ARCH:%=$n-%))) \
	$(ARCH:%=busybox-%-none) $(if $(filter aarch64,$(ARCH)),busybox-aarch64-cfi sqlite-aarch64-cfi sqlite-aarch64-none)
bench: all $S/without-facts $(ARCH:%=$S/baseline-%) $(bench_apps:%=$S/app-%) | packages-bench packages-image
	@bench/run.py $(ARCH:%=--arch=%) $(PART:%=--part=%)

lint: $S/linker $S/unit-tests $S/sysroot-x86_64 | packages-lint
	@scripts/lint.sh

clean:
	rm -rf build

packages-%: FORCE
	@scripts/packages.sh $*

# What is no file of ours

$S/compilers: FORCE | packages-host
	$(note) sh -c 'gcc --version && dpkg-query --show binutils clang-19 libllvm19'

$S/revision-%: FORCE | packages-guest
	$(note) scripts/source.py $*

$S/linux-identity: FORCE | packages-guest $(if $(filter file,$(origin LINUX)),packages-linux)
	$(note) scripts/linux-source.sh --identity

# The kernel

linux := $S/linux-identity $S/compilers scripts/linux.sh $(call files,kernel/patches)
kernel := $(linux) scripts/kernel.sh $(call files,kernel/configs kernel/src/include kernel/src/security)
with_its_notes = $1 $1.config $1.json

$S/kernel-%: $(kernel) | packages-%
	$(call kept,$(call with_its_notes,$L/$*/kernel)) scripts/kernel.sh $* $L/$*/kernel

$S/baseline-%: $(kernel) | packages-%
	$(call kept,$L/$*/kernel-baseline) scripts/kernel.sh $* $L/$*/kernel-baseline baseline

$S/stress-%: $(kernel) | packages-%
	$(call kept,$L/$*/kernel-stress) scripts/kernel.sh $* $L/$*/kernel-stress stress

$S/headers-%: $(linux) scripts/linux-headers.sh $(call files,kernel/src/include/uapi) | packages-%
	$(call kept,build/obj/headers-$*) scripts/linux-headers.sh $*

# The toolchain

cmake_files := $S/compilers VERSION CMakeLists.txt scripts/cmake.sh
facts_files := $(addprefix analysis/include/sysweir/,Errors.h Facts.h Image.h Syscalls.h) analysis/lib/formats/Facts.cpp

$S/sysembed: $(cmake_files) $(call files,analysis tools/sysembed) | packages-host
	$(step) scripts/cmake.sh sysembed

$S/plugin: $(cmake_files) $(facts_files) $(call files,llvm-passes) | packages-host
	$(step) scripts/cmake.sh sysweir-plugin

$S/llvm-source: $S/revision-llvm scripts/llvm-source.sh $(call files,lld-patches/patches cxx-runtime/patches)
	$(call kept,build/src/llvm) scripts/llvm-source.sh

$S/linker: $S/llvm-source $(cmake_files) $(call files,analysis llvm-passes lld-patches) \
		| packages-host
	$(step) scripts/cmake.sh -DSYSWEIR_LLD_SOURCE=$(CURDIR)/build/src/llvm/lld ld.lld

$S/python: VERSION scripts/python-tools.sh tools/launcher.py.in \
		$(call files,tools/cc tools/common tools/run/sysweir_run tools/image/sysweir_image) | packages-guest
	$(step) scripts/python-tools.sh

$S/data-files: $(call files,cxx-runtime kernel recipes scripts tools/cc tools/image/guest tools/run/guest) | packages-guest
	$(step) scripts/data-files.sh

$S/sysroot-%: $S/headers-$$(call part,1) $S/plugin $S/revision-musl $S/llvm-source scripts/sources.toml \
		tools/cc/sysweir_cc.py tools/image/sysweir_image/source.py $(call files,musl-instrumented) | $S/python $S/linker
	$(call kept,$L/$(call part,1)/sysroot$(findstring -cfi,$*)) musl-instrumented/sysroot.sh $(subst -, ,$*)

$S/shared-%: $S/sysroot-% $S/linker scripts/shared-runtime.sh
	$(step) scripts/shared-runtime.sh $* c

$S/libcxx-%: $S/sysroot-% $S/plugin cxx-runtime/libcxx.sh
	$(call kept,$L/$(call part,1)/cxx$(findstring -cfi,$*)) cxx-runtime/libcxx.sh $(subst -, ,$*)

$S/cxx-%: $S/libcxx-% $S/shared-%
	$(step) scripts/shared-runtime.sh $* c++

# Programs under cfi are static.
$S/cxx-aarch64-cfi: $S/libcxx-aarch64-cfi
	@cp $< $@

# What is built with it

$S/init-%: $S/sysroot-% scripts/guest-init.sh $(call files,tools/run/guest)
	$(step) scripts/guest-init.sh $*

$S/tools-%: $S/app-busybox-%-none scripts/guest-tools.sh
	$(step) scripts/guest-tools.sh $*

# sysweir-image's builder keeps these in the cache, and decides whether to compile or only to link.
$S/app-%: recipes/$$(call part,1).toml $S/revision-$$(call part,1) scripts/recipe.py \
		$(addprefix tools/image/sysweir_image/,packages.py recipe.py) $S/sysroot-$$(call part,2)$$(findstring -cfi,$$*) \
		$$(if $$(filter none,$$(call part,3)),,$S/linker) \
		| $S/data-files $S/shared-$$(call part,2) $$(if $$(filter busybox,$$(call part,1)),,packages-apps)
	$(step) scripts/recipe.py $(subst -, ,$*)

$S/kselftests-%: $S/sysroot-% $(linux) scripts/kselftests.sh $(call files,kernel/src/tools/testing/selftests)
	$(call kept,build/kselftests/$*) scripts/kselftests.sh $*

$S/seccomp-tests-%: $S/sysroot-% scripts/seccomp-tests.sh | packages-test
	$(step) scripts/seccomp-tests.sh $*

$S/sbom-validator: scripts/sbom-validator.sh | packages-test
	$(step) scripts/sbom-validator.sh

$S/debian-%: scripts/debian-root.sh | packages-debian
	$(step) scripts/debian-root.sh $*

$S/unit-tests: $(cmake_files) $(call files,analysis tests/processor tests/unit) | packages-host packages-test
	$(step) scripts/cmake.sh -DSYSWEIR_UNIT_TESTS=ON sysweir-unit-tests sysweir-processor-check

$S/without-facts: $(cmake_files) $(call files,analysis) bench/CMakeLists.txt bench/WithoutFacts.cpp | packages-host
	$(step) scripts/cmake.sh sysweir-without-facts

$S/fuzzers: scripts/fuzzers.sh $(cmake_files) $(call files,analysis kernel/src tests/fuzz tools/sysembed) \
		| packages-host packages-test
	$(step) scripts/fuzzers.sh
