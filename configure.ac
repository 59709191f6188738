AC_INIT([dntrace], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
	[AC_MSG_ERROR([dntrace runs on Linux, on x86-64 and arm64])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_WITH([libperf], [AS_HELP_STRING([--with-libperf=PREFIX],
	[use the libperf.a and libapi.a under PREFIX, not an installed libperf])])
PKG_PROG_PKG_CONFIG
dnl build-aux/install-dependencies builds libperf into the user's cache.
cached_libperf=${DNTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dntrace}/libperf-6.12
AS_IF([test -z "$with_libperf" && ! $PKG_CONFIG --exists libperf && test -f "$cached_libperf/lib/libapi.a"],
	[with_libperf=$cached_libperf])
AS_CASE([$with_libperf], [""|yes|no],
	[PKG_CHECK_MODULES([LIBPERF], [libperf], [], [AC_MSG_ERROR([libperf is missing.
Debian 12 has no package of it. Run $srcdir/build-aux/install-dependencies, which builds it.])])],
	[LIBPERF_CFLAGS="-isystem $with_libperf/include"
	 LIBPERF_LIBS="-L$with_libperf/lib -l:libperf.a -l:libapi.a"])
AC_SUBST([LIBPERF_PREFIX], [$with_libperf])

AC_SEARCH_LIBS([expm1], [m])
PKG_CHECK_MODULES([DEPS], [libtracefs >= 1.5 libtraceevent >= 1.6 libdw libelf libmd inih ncursesw jansson
	libevent_core libevent_extra zlib])
AC_SUBST([STATIC_LIBS], [`$PKG_CONFIG --static --libs libtracefs libdw libmd inih ncursesw jansson libevent_extra libevent_core zlib`])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_CHECK_HEADER([curl/curl.h], [],
	[AC_MSG_ERROR([the headers of libcurl are missing (Debian: libcurl4-gnutls-dev)])])
AC_CHECK_HEADER([elfutils/debuginfod.h], [],
	[AC_MSG_ERROR([libdebuginfod's header is missing (Debian: libdebuginfod-dev)])])
AC_CHECK_LIB([iberty], [cplus_demangle], [],
	[AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])
AC_CHECK_DECL([ini_max_line], [],
	[AC_MSG_ERROR([inih needs the run-time options of Debian's libinih-dev])], [#include <ini.h>])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
