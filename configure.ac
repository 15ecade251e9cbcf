AC_INIT([Signalbox], [0.1.0], [], [signalbox])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/base/error.c])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_MKDIR_P
AC_SUBST([ARFLAGS], [cr])

AC_PATH_PROG([WSDL2H], [wsdl2h])
AC_PATH_PROG([SOAPCPP2], [soapcpp2])
AS_IF([test -z "$WSDL2H" || test -z "$SOAPCPP2"],
      [AC_MSG_ERROR([wsdl2h and soapcpp2 are needed; they come with gSOAP])])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is needed; it comes with protobuf-c])])

PKG_CHECK_MODULES([DEPS], [libxml-2.0 libcurl >= 7.87 libssl >= 3 libcrypto libpq
                           sqlite3 libevent_core jansson yaml-0.1 libisal libzstd zlib liblzma
                           libpcre2-8 glib-2.0 >= 2.68 libprotobuf-c])
dnl It has no file for pkg-config.
AC_CHECK_LIB([bz2], [BZ2_bzDecompress], [DEPS_LIBS="$DEPS_LIBS -lbz2"],
             [AC_MSG_ERROR([libbz2 is needed])])
AC_ARG_WITH([kafka], [AS_HELP_STRING([--with-kafka],
            [deliver to Kafka and read from it (default: if librdkafka is installed)])])
have_kafka=no
AS_IF([test "$with_kafka" != no],
      [PKG_CHECK_MODULES([RDKAFKA], [rdkafka >= 2.0], [have_kafka=yes],
           [AS_IF([test "$with_kafka" = yes], [AC_MSG_ERROR([librdkafka 2.0 or later is needed])],
                  [AC_MSG_WARN([librdkafka is missing, so kafka:// URLs will be refused])])])])
AM_CONDITIONAL([HAVE_KAFKA], [test "$have_kafka" = yes])
DEPS_CFLAGS="$DEPS_CFLAGS $RDKAFKA_CFLAGS"
DEPS_LIBS="$DEPS_LIBS $RDKAFKA_LIBS"
AC_ARG_WITH([gssapi], [AS_HELP_STRING([--with-gssapi],
            [let Windows machines sign in with Kerberos (default: if MIT Kerberos is installed)])])
have_gssapi=no
AS_IF([test "$with_gssapi" != no],
      [PKG_CHECK_MODULES([GSSAPI], [mit-krb5-gssapi >= 1.18 mit-krb5], [have_gssapi=yes],
           [AS_IF([test "$with_gssapi" = yes], [AC_MSG_ERROR([MIT Kerberos 1.18 or later is needed])],
                  [AC_MSG_WARN([MIT Kerberos is missing, so keytabs will be refused])])])])
AM_CONDITIONAL([HAVE_GSSAPI], [test "$have_gssapi" = yes])
DEPS_CFLAGS="$DEPS_CFLAGS $GSSAPI_CFLAGS"
DEPS_LIBS="$DEPS_LIBS $GSSAPI_LIBS"
AC_ARG_WITH([jose], [AS_HELP_STRING([--with-jose],
            [let people sign in by OpenID Connect (default: if libjose is installed)])])
have_jose=no
AS_IF([test "$with_jose" != no],
      [PKG_CHECK_MODULES([JOSE], [jose >= 11], [have_jose=yes],
           [AS_IF([test "$with_jose" = yes], [AC_MSG_ERROR([libjose 11 or later is needed])],
                  [AC_MSG_WARN([libjose is missing, so oidc-issuer will be refused])])])])
AM_CONDITIONAL([HAVE_JOSE], [test "$have_jose" = yes])
DEPS_CFLAGS="$DEPS_CFLAGS $JOSE_CFLAGS"
DEPS_LIBS="$DEPS_LIBS $JOSE_LIBS"
dnl Apart, because libgsoap links only together with the code that gSOAP generates.
PKG_CHECK_MODULES([GSOAP], [gsoap])
dnl Warnings are for our code, so the libraries' headers count as the system's.
DEPS_CFLAGS=`echo " $DEPS_CFLAGS" | $SED 's/ -I/ -isystem /g'`

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
                  [AC_MSG_WARN([cmocka is missing, so "make check" has no unit tests to run])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl SB_IF_TAKEN(VARIABLE, FLAG, [PROBE]): appends a flag that not every compiler or target has.
AC_DEFUN([SB_IF_TAKEN], [
    AC_MSG_CHECKING([whether $CC takes $2])
    sb_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror m4_default([$3], [$2])"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([extern int probe;])],
                      [$1="$$1 $2"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    CFLAGS=$sb_cflags])

WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla"
dnl Callbacks ignore parameters all the time, members that are left out are meant to be zero, and
dnl messages are cut to fit on purpose.
WARNINGS="$WARNINGS -Wpointer-arith -Wundef -Wno-unused-parameter -Wno-missing-field-initializers"
SB_IF_TAKEN([WARNINGS], [-Wno-format-truncation], [-Wformat-truncation])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

dnl These come before CFLAGS and LDFLAGS, which can therefore overrule them.
HARDENING_CFLAGS="-fPIE -fstack-protector-strong -Wformat -Werror=format-security"
SB_IF_TAKEN([HARDENING_CFLAGS], [-fstack-clash-protection])
SB_IF_TAKEN([HARDENING_CFLAGS], [-fcf-protection=full])
SB_IF_TAKEN([HARDENING_CFLAGS], [-mbranch-protection=standard])
dnl _FORTIFY_SOURCE needs the optimiser, and hides calls from the sanitizers. A level that the
dnl compiler or the packager has chosen stands.
AC_MSG_CHECKING([whether to define _FORTIFY_SOURCE])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined __OPTIMIZE__ || defined _FORTIFY_SOURCE
#error
#endif
extern int probe;]])], [fortify=yes], [fortify=no])
AS_CASE([$CFLAGS], [*-fsanitize=*], [fortify=no])
AC_MSG_RESULT([$fortify])
AS_IF([test $fortify = yes], [HARDENING_CFLAGS="$HARDENING_CFLAGS -D_FORTIFY_SOURCE=3"])
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS], ["-pie -Wl,-z,relro,-z,now,-z,noexecstack"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
