# One library for each folder, described by the module.am in it.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/src -I$(builddir) $(DEPS_CFLAGS) $(GSOAP_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS) $(HARDENING_CFLAGS)
AM_LDFLAGS = $(HARDENING_LDFLAGS)

bin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
noinst_LIBRARIES =
EXTRA_PROGRAMS =
BUILT_SOURCES =
CLEANFILES =
TESTS =
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md CONTRIBUTING.md README.md dev docs examples \
    schemas wsdl \
    tests/.clang-tidy tests/console tests/install tests/lint tests/postgres tests/scenarios \
    tests/agents tests/oidc tests/unit/.clang-tidy tests/verifiers tests/with-postgres

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name node_modules -o -name '*.token' \) -prune \
	    -exec rm -rf {} +

include src/base/module.am
include src/content/module.am
include routing/module.am
include src/event/module.am
include src/store/module.am
include src/bus/module.am
include src/net/module.am
include src/console/module.am
include src/wire/module.am
include src/wire/codec.am
include src/table/module.am
include src/files/module.am
include src/input/module.am
include src/output/module.am
include src/tree/module.am
include src/search/module.am
include src/api/module.am
include src/node/module.am
include src/maintenance/module.am
include src/cli/module.am
include packaging/module.am
include tests/unit/module.am
include tests/bench/module.am
include tests/fuzz/module.am
