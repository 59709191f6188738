AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(patsubst -I%,-isystem %,$(DEPS_CFLAGS)) $(LIBPERF_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter -Wshadow -Wvla $(WERROR)
LDADD = libdntrace.a $(LIBPERF_LIBS) $(DEPS_LIBS)

ARFLAGS = cr

bin_PROGRAMS = dntrace
dntrace_SOURCES = \
	src/cli/agent.c src/cli/attach_profiler.c src/cli/cli.h src/cli/collect.c \
	src/cli/collect_linux.c src/cli/collection.c src/cli/collection.h src/cli/convert.c \
	src/cli/destination.c src/cli/destination.h src/cli/expose.c src/cli/job.c src/cli/job.h \
	src/cli/list_profiles.c src/cli/main.c src/cli/messages.c src/cli/options.c \
	src/cli/options.h src/cli/probe.c src/cli/probe.h src/cli/ps.c src/cli/recording.c \
	src/cli/recording.h src/cli/report.c src/cli/script.c

noinst_LIBRARIES = libdntrace.a
nodist_libdntrace_a_SOURCES = builtin_files.c
libdntrace_a_SOURCES = \
	src/agent/backend.c src/agent/backend.h src/agent/harvest.c src/agent/harvest.h \
	src/agent/http.c src/agent/http.h src/agent/outbox.c src/agent/outbox.h \
	src/agent/parcel.c src/agent/parcel.h \
	src/analysis/analysis.c src/analysis/analysis.h src/analysis/call_tree.c \
	src/analysis/call_tree.h src/analysis/findings.c src/analysis/findings.h \
	src/analysis/gc.c src/analysis/gc.h src/analysis/inventory.c src/analysis/inventory.h \
	src/analysis/matcher.c src/analysis/matcher.h src/analysis/reasons.c \
	src/analysis/reasons.h src/analysis/threads.c src/analysis/threads.h src/analysis/top.c \
	src/analysis/top.h src/analysis/triggers.c src/analysis/triggers.h \
	src/base/alloc.c src/base/alloc.h src/base/arena.c src/base/arena.h src/base/buf.c \
	src/base/buf.h src/base/clock.c src/base/clock.h src/base/config.c src/base/config.h \
	src/base/cursor.h src/base/error.c src/base/error.h src/base/file.c src/base/file.h \
	src/base/json.c src/base/json.h src/base/map.c src/base/map.h src/base/output.c \
	src/base/output.h src/base/proc.c src/base/proc.h src/base/text.c src/base/text.h \
	src/export/chromium.c src/export/export.h src/export/folded.c src/export/perf.c \
	src/export/perf_symbols.c src/export/perf_symbols.h src/export/perf_tracepoints.c \
	src/export/perf_tracepoints.h src/export/pprof.c src/export/pprof.h \
	src/export/pprof_file.c src/export/script.c src/export/speedscope.c \
	src/kernel/cgroup.c src/kernel/cgroup.h src/kernel/perf.c src/kernel/perf.h \
	src/kernel/printer.c src/kernel/printer.h src/kernel/rings.c src/kernel/rings.h \
	src/kernel/source.c src/kernel/source.h src/kernel/tracepoints.c src/kernel/tracepoints.h \
	src/kernel/user_events.c src/kernel/user_events.h src/kernel/waiting.c \
	src/kernel/waiting.h \
	src/load/foreign.c src/load/foreign.h src/load/input.c src/load/input.h src/load/load.c \
	src/load/load.h \
	src/nettrace/blocks.c src/nettrace/encoder.c src/nettrace/encoder.h src/nettrace/format.h \
	src/nettrace/metadata.c src/nettrace/metadata.h src/nettrace/numbering.c \
	src/nettrace/numbering.h src/nettrace/reader.c src/nettrace/reader.h \
	src/nettrace/reader_internal.h src/nettrace/writer.c src/nettrace/writer.h \
	src/record/exposure.c src/record/exposure.h src/record/intake.c src/record/intake.h \
	src/record/kernel_input.c src/record/launch.c src/record/launch.h src/record/link.c \
	src/record/link.h src/record/loans.c src/record/loans.h src/record/lookout.c \
	src/record/lookout.h src/record/pipeline.c src/record/pipeline.h \
	src/record/pipeline_internal.h src/record/plan.c src/record/plan.h src/record/processes.c \
	src/record/profiles.c src/record/profiles.h src/record/provider_spec.c \
	src/record/provider_spec.h src/record/queue.c src/record/queue.h src/record/recorder.c \
	src/record/recorder.h src/record/release.c src/record/roster.c src/record/roster.h \
	src/record/scope.c src/record/scope.h src/record/sources.c src/record/sources.h \
	src/record/stream_input.c src/record/target.c src/record/target.h src/record/transport.c \
	src/record/transport.h src/record/waiters.c src/record/wakeups.c src/record/wakeups.h \
	src/record/watchdog.c src/record/watchdog.h \
	src/report/digest.c src/report/digest.h src/report/gc.c src/report/jit.c \
	src/report/overview.c src/report/overview.h src/report/page.c src/report/report.c \
	src/report/report.h src/report/stacks.c src/report/summary.c src/report/threads.c \
	src/report/top.c src/report/tree.c \
	src/runtime/census.c src/runtime/census.h src/runtime/guard.c src/runtime/guard.h \
	src/runtime/ipc.c src/runtime/ipc.h src/runtime/port.c src/runtime/port.h \
	src/runtime/profiler.c src/runtime/profiler.h src/runtime/routes.c src/runtime/routes.h \
	src/runtime/runtime.c src/runtime/runtime.h src/runtime/scout.c src/runtime/scout.h \
	src/runtime/session.c src/runtime/session.h src/runtime/socket.c src/runtime/socket.h \
	src/runtime/user_event.c src/runtime/user_event.h \
	src/series/backdrop.c src/series/backdrop.h src/series/flight.c src/series/flight.h \
	src/series/numbered.c src/series/numbered.h src/series/rotation.c src/series/rotation.h \
	src/series/series.c src/series/series.h src/series/splice.c src/series/splice.h \
	src/symbols/debug_file.c src/symbols/debug_file.h src/symbols/demangle.c \
	src/symbols/demangle.h src/symbols/ecma.c src/symbols/ecma.h src/symbols/elf.c \
	src/symbols/elf.h src/symbols/images.c src/symbols/images.h src/symbols/kallsyms.c \
	src/symbols/kallsyms.h src/symbols/memory.c src/symbols/memory.h src/symbols/methods.c \
	src/symbols/methods.h src/symbols/pe.c src/symbols/pe.h src/symbols/read_cache.c \
	src/symbols/read_cache.h src/symbols/ready_to_run.c src/symbols/ready_to_run.h \
	src/symbols/runtime_names.c src/symbols/runtime_names.h src/symbols/space.c \
	src/symbols/space.h src/symbols/unreported.c src/symbols/unreported.h \
	src/trace/catalogue.c src/trace/catalogue.h src/trace/facts.c src/trace/facts.h \
	src/trace/frame.c src/trace/frame.h src/trace/managed_name.c src/trace/managed_name.h \
	src/trace/merge.c src/trace/merge.h src/trace/raw_stack.h src/trace/record.c \
	src/trace/record.h src/trace/schema.c src/trace/schema.h src/trace/values.c \
	src/trace/values.h \
	src/unwind/arm64.c src/unwind/cfi.c src/unwind/decode.c src/unwind/decode.h \
	src/unwind/instructions.c src/unwind/rule.h src/unwind/sites.c src/unwind/sites.h \
	src/unwind/to_return.c src/unwind/trail.c src/unwind/trail.h src/unwind/unwind.c \
	src/unwind/unwind.h src/unwind/unwind_codes.c src/unwind/walk.h src/unwind/x86_64.c

# Compiled into the program. Profiles are listed to users in this order.
builtin_data = \
	profiles/dotnet-common.ini profiles/dotnet-sampled-thread-time.ini \
	profiles/gc-verbose.ini profiles/gc-collect.ini profiles/database.ini \
	profiles/cpu-sampling.ini profiles/thread-time.ini profiles/continuous.ini \
	tracepoints/Microsoft-Windows-DotNETRuntime.events \
	tracepoints/Microsoft-Windows-DotNETRuntime.ini \
	src/report/page/common.js src/report/page/flames.js src/report/page/page.css \
	src/report/page/page.html src/report/page/page.js src/report/page/timeline.js

builtin_files.c: $(builtin_data) build-aux/embed Makefile
	$(AM_V_GEN)$(srcdir)/build-aux/embed $(srcdir) $(builtin_data) >$@.new && mv $@.new $@

# One file that needs no library: make dntrace-static
EXTRA_PROGRAMS = dntrace-static
dntrace_static_SOURCES = $(dntrace_SOURCES)
dntrace_static_LDFLAGS = -static -s -Wl,--gc-sections
dntrace_static_LDADD = libdntrace.a $(LIBPERF_LIBS) $(STATIC_LIBS)

# A shared library, which automake would want libtool for if we called it one.
noinst_PROGRAMS = libexample-profiler.so
libexample_profiler_so_SOURCES = \
	examples/profiler/counting.c examples/profiler/entry.c examples/profiler/names.c \
	examples/profiler/profiler.c examples/profiler/profiler.h examples/profiler/rejit.c \
	examples/profiler/runtime.h
libexample_profiler_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
libexample_profiler_so_LDFLAGS = -shared -Wl,--as-needed
libexample_profiler_so_LDADD =

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/dntrace
dist_doc_DATA = README.md $(wildcard $(srcdir)/docs/*)

CLEANFILES = builtin_files.c $(EXTRA_PROGRAMS)
EXTRA_DIST = $(builtin_data) .clang-format .clang-tidy Directory.Build.props LICENSE \
	build-aux/embed build-aux/package build-aux/setup.sh debian examples tests
AM_DISTCHECK_CONFIGURE_FLAGS = --with-libperf=$(LIBPERF_PREFIX)

dist-hook:
	find $(distdir) \( -name '*.o' -o -name .deps -o -name .dirstamp -o -name __pycache__ \) \
		-prune -exec rm -rf {} +

check_PROGRAMS = dntrace-audit synthesize
synthesize_SOURCES = tests/tools/synthesize.c
dntrace_audit_SOURCES = $(dntrace_SOURCES) tests/tools/audit.c
dntrace_audit_LDFLAGS = -Wl,--wrap=unwind_stack,--wrap=unwind_shelve,--wrap=unwind_resume \
	-Wl,--wrap=space_add_method,--wrap=space_new
dist_man_MANS = \
	man/dntrace-agent.1 man/dntrace-attach-profiler.1 man/dntrace-collect-linux.1 \
	man/dntrace-collect.1 man/dntrace-convert.1 man/dntrace-expose.1 \
	man/dntrace-list-profiles.1 man/dntrace-ps.1 man/dntrace-report.1 man/dntrace-script.1 \
	man/dntrace.1

if HAVE_CMOCKA
check_PROGRAMS += unit-tests
TESTS = unit-tests
unit_tests_LDADD = $(LDADD) $(CMOCKA_LIBS)
unit_tests_SOURCES = \
	tests/unit/base.c tests/unit/events.c tests/unit/loans.c tests/unit/main.c \
	tests/unit/plan.c tests/unit/rings.c tests/unit/symbols.c tests/unit/trace.c \
	tests/unit/unit.h tests/unit/unwind.c
endif
