AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(patsubst -I%,-isystem %,$(DEPS_CFLAGS)) $(LIBPERF_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter -Wshadow -Wvla $(WERROR)
LDADD = libdntrace.a $(LIBPERF_LIBS) $(DEPS_LIBS)

ARFLAGS = cr

bin_PROGRAMS = dntrace
dntrace_SOURCES = \
	src/cli/agent.c src/cli/attach_profiler.c src/cli/cli.h src/cli/collect.c \
	src/cli/collect_linux.c src/cli/collection.c src/cli/collection.h src/cli/convert.c \
	src/cli/destination.c src/cli/destination.h src/cli/expose.c src/cli/heap.c \
	src/cli/instrument.c src/cli/job.c src/cli/job.h src/cli/list_profiles.c src/cli/main.c \
	src/cli/messages.c src/cli/open_output.c src/cli/open_output.h src/cli/options.c \
	src/cli/options.h src/cli/otlp_push.c src/cli/otlp_push.h src/cli/probe.c src/cli/probe.h \
	src/cli/ps.c src/cli/recording.c src/cli/recording.h src/cli/report.c \
	src/cli/response_file.c src/cli/response_file.h src/cli/script.c src/cli/stacks.c \
	src/cli/targets.c src/cli/targets.h src/cli/top.c src/cli/top.h src/cli/top_list.c \
	src/cli/top_watch.c

noinst_LIBRARIES = libdntrace.a
nodist_libdntrace_a_SOURCES = builtin_files.c
libdntrace_a_SOURCES = \
	src/agent/aggregator.c src/agent/aggregator.h src/agent/exporter.c src/agent/exporter.h \
	src/agent/metrics.c src/agent/metrics.h src/agent/otlp_client.c src/agent/otlp_client.h \
	src/agent/outcome.h src/agent/upload.h src/agent/upload_queue.c src/agent/upload_queue.h \
	src/analysis/analysis.c src/analysis/analysis.h src/analysis/async_stack.c \
	src/analysis/async_stack.h src/analysis/attribution.c src/analysis/attribution.h \
	src/analysis/await_lines.c src/analysis/await_lines.h src/analysis/await_names.c \
	src/analysis/await_names.h src/analysis/call_text.c src/analysis/call_text.h \
	src/analysis/call_tree.c src/analysis/call_tree.h src/analysis/callers.c \
	src/analysis/callers.h src/analysis/counter_table.c src/analysis/counter_table.h \
	src/analysis/cpu_ledger.c src/analysis/cpu_ledger.h src/analysis/cpu_split.c \
	src/analysis/cpu_split.h src/analysis/critical_path.c src/analysis/critical_path.h \
	src/analysis/display_name.c src/analysis/display_name.h src/analysis/dominators.c \
	src/analysis/dominators.h src/analysis/emit.c src/analysis/emit.h \
	src/analysis/endpoint_names.c src/analysis/endpoint_names.h src/analysis/event_filter.c \
	src/analysis/event_filter.h src/analysis/event_samples.c src/analysis/event_samples.h \
	src/analysis/filter.h src/analysis/finding_evidence.h src/analysis/finding_totals.c \
	src/analysis/finding_writer.h src/analysis/findings.c src/analysis/findings.h \
	src/analysis/function_totals.c src/analysis/function_totals.h src/analysis/heap_graph.c \
	src/analysis/heap_graph.h src/analysis/heap_sizes.c src/analysis/heap_sizes.h \
	src/analysis/heap_summary.c src/analysis/heap_summary.h src/analysis/heap_tree.c \
	src/analysis/heap_tree.h src/analysis/histogram.c src/analysis/histogram.h \
	src/analysis/lasting_findings.c src/analysis/lasting_findings.h src/analysis/line_totals.c \
	src/analysis/line_totals.h src/analysis/request_findings.c src/analysis/request_findings.h \
	src/analysis/request_totals.c src/analysis/request_totals.h src/analysis/route_queue.c \
	src/analysis/route_queue.h src/analysis/runtime_frames.c src/analysis/runtime_frames.h \
	src/analysis/runtime_sampler.c src/analysis/runtime_sampler.h \
	src/analysis/runtime_support.c src/analysis/runtime_support.h src/analysis/self_check.c \
	src/analysis/self_check.h src/analysis/stack_reason.c src/analysis/stack_reason.h \
	src/analysis/startup.c src/analysis/startup.h src/analysis/state.h src/analysis/top.c \
	src/analysis/top.h src/analysis/trace_stats.c src/analysis/trace_stats.h \
	src/analysis/triggers.c src/analysis/triggers.h src/analysis/view.c src/analysis/view.h \
	src/analysis/votes.h src/analysis/wait_graph.c src/analysis/wait_graph.h \
	src/analysis/wait_reason.c src/analysis/wait_reason.h \
	src/base/alloc.c src/base/alloc.h src/base/arena.c src/base/arena.h src/base/buf.c \
	src/base/buf.h src/base/clock.c src/base/clock.h src/base/config.c src/base/config.h \
	src/base/cursor.h src/base/error.c src/base/error.h src/base/file.c src/base/file.h \
	src/base/file_helper.c src/base/file_helper.h src/base/http.c src/base/http.h \
	src/base/inflate.h src/base/json.c src/base/json.h src/base/log.c src/base/log.h \
	src/base/map.c src/base/map.h src/base/output.c src/base/output.h src/base/output_path.c \
	src/base/output_path.h src/base/proc.c src/base/proc.h src/base/protobuf.h \
	src/base/socket.c src/base/socket.h src/base/stderr.c src/base/stderr.h \
	src/base/target_file.c src/base/target_file.h src/base/text.c src/base/text.h \
	src/chunks/chunker.c src/chunks/chunker.h src/chunks/concat.c src/chunks/concat.h \
	src/chunks/file_sequence.c src/chunks/file_sequence.h src/chunks/flight_recorder.c \
	src/chunks/flight_recorder.h src/chunks/rotation.c src/chunks/rotation.h \
	src/clr/activity_id.c src/clr/activity_id.h src/clr/counter_events.c \
	src/clr/counter_events.h src/clr/events.c src/clr/events.h src/clr/heap_events.c \
	src/clr/heap_events.h src/clr/libraries.c src/clr/libraries.h src/clr/method_name.c \
	src/clr/method_name.h src/clr/redact.c src/clr/redact.h src/clr/request_events.c \
	src/clr/request_events.h src/clr/schemas.c src/clr/schemas.h src/clr/slow_call.h \
	src/config/profiles.c src/config/profiles.h src/config/provider_names.c \
	src/config/provider_names.h src/config/provider_spec.c src/config/provider_spec.h \
	src/config/record_config.c src/config/record_config.h src/config/request_tracing.c \
	src/config/request_tracing.h src/config/tracepoint_map.c src/config/tracepoint_map.h \
	src/diagnostics/discovery.c src/diagnostics/discovery.h src/diagnostics/ipc.c \
	src/diagnostics/ipc.h src/diagnostics/port.c src/diagnostics/port.h \
	src/diagnostics/priority.c src/diagnostics/priority.h src/diagnostics/process_list.c \
	src/diagnostics/process_list.h src/diagnostics/profiler.c src/diagnostics/profiler.h \
	src/diagnostics/runtime.c src/diagnostics/runtime.h src/diagnostics/session.c \
	src/diagnostics/session.h src/diagnostics/session_cleanup.c \
	src/diagnostics/session_cleanup.h src/diagnostics/user_event.c \
	src/diagnostics/user_event.h \
	src/export/activities.c src/export/activities.h src/export/chromium.c src/export/export.h \
	src/export/folded.c src/export/gcdump.c src/export/labels.c src/export/labels.h \
	src/export/otlp.h src/export/otlp_common.c src/export/otlp_common.h src/export/otlp_file.c \
	src/export/otlp_profiles.c src/export/otlp_spans.c src/export/perf.c \
	src/export/perf_symbols.c src/export/perf_symbols.h src/export/perf_tracepoints.c \
	src/export/perf_tracepoints.h src/export/pprof.c src/export/pprof.h \
	src/export/pprof_file.c src/export/script.c src/export/speedscope.c \
	src/instrument/control.c src/instrument/control.h src/instrument/il_rewriter.c \
	src/instrument/il_rewriter.h src/instrument/latency_report.c \
	src/instrument/latency_report.h src/instrument/library.c src/instrument/library.h \
	src/instrument/memory_file.c src/instrument/memory_file.h src/instrument/method_pattern.c \
	src/instrument/method_pattern.h src/instrument/precheck.c src/instrument/precheck.h \
	src/instrument/results.c src/instrument/results.h src/instrument/shared_memory.h \
	src/kernel/bpf.c src/kernel/bpf.h src/kernel/cgroup.c src/kernel/cgroup.h \
	src/kernel/cpu_list.c src/kernel/cpu_list.h src/kernel/cycles.c src/kernel/cycles.h \
	src/kernel/memory_room.c src/kernel/memory_room.h src/kernel/perf.c src/kernel/perf.h \
	src/kernel/perf_drain.c src/kernel/perf_source.c src/kernel/perf_source.h \
	src/kernel/perf_state.h src/kernel/proc_stack.c src/kernel/proc_stack.h \
	src/kernel/ring_sizes.c src/kernel/ring_sizes.h src/kernel/rings.c src/kernel/rings.h \
	src/kernel/sample_scope.c src/kernel/sample_scope.h src/kernel/switch_log.c \
	src/kernel/switch_log.h src/kernel/symbol_query.c src/kernel/symbol_query.h \
	src/kernel/target_filter.c src/kernel/target_filter.h src/kernel/tracepoint_print.c \
	src/kernel/tracepoint_print.h src/kernel/tracepoints.c src/kernel/tracepoints.h \
	src/kernel/user_events.c src/kernel/user_events.h src/kernel/workload.c \
	src/kernel/workload.h src/kernel/workload_search.c src/kernel/workload_search.h \
	src/live/figures.c src/live/figures.h src/live/lines.c src/live/lines.h src/live/monitor.c \
	src/live/monitor.h src/live/process_table.c src/live/process_table.h src/live/screen.c \
	src/live/screen.h \
	src/load/declared_frames.c src/load/declared_frames.h src/load/import.c src/load/import.h \
	src/load/input.c src/load/input.h src/load/load.c src/load/load.h src/load/params.h \
	src/model/calls.c src/model/calls.h src/model/cgroup.c src/model/cgroup.h \
	src/model/checkpoint.c src/model/checkpoint.h src/model/entities.h src/model/gc.c \
	src/model/gc.h src/model/live_heap.c src/model/live_heap.h src/model/live_object.h \
	src/model/model.c src/model/model.h src/model/processes.c src/model/processes.h \
	src/model/request.h src/model/requests.c src/model/requests.h src/model/routes.c \
	src/model/routes.h src/model/runs.c src/model/runs.h src/model/scheduler.c \
	src/model/scheduler.h src/model/totals.c src/model/totals.h src/model/waits.c \
	src/model/waits.h \
	src/nettrace/addresses.c src/nettrace/addresses.h src/nettrace/blocks.c \
	src/nettrace/blocks.h src/nettrace/callbacks.h src/nettrace/derived.c \
	src/nettrace/derived.h src/nettrace/encoder.c src/nettrace/encoder.h src/nettrace/format.h \
	src/nettrace/intern.c src/nettrace/intern.h src/nettrace/metadata.c \
	src/nettrace/metadata.h src/nettrace/reader.c src/nettrace/reader.h src/nettrace/sorter.c \
	src/nettrace/sorter.h src/nettrace/writer.c src/nettrace/writer.h \
	src/page/columns.c src/page/columns.h src/page/names.c src/page/names.h src/page/page.c \
	src/page/requests.c src/page/requests.h src/page/sample_table.h src/page/samples.c \
	src/page/samples.h src/page/thinning.c src/page/thinning.h src/page/tracks.c \
	src/page/tracks.h \
	src/pipeline/cpu_time.c src/pipeline/cpu_time.h src/pipeline/emit.c src/pipeline/emit.h \
	src/pipeline/eventpipe_input.c src/pipeline/eventpipe_input.h \
	src/pipeline/exception_estimates.c src/pipeline/exception_estimates.h \
	src/pipeline/lock_scanner.c src/pipeline/lock_scanner.h src/pipeline/off_cpu_sampler.c \
	src/pipeline/off_cpu_sampler.h src/pipeline/params.h src/pipeline/perf_input.c \
	src/pipeline/perf_input.h src/pipeline/pipeline.c src/pipeline/pipeline.h \
	src/pipeline/processes.c src/pipeline/processes.h src/pipeline/queue.c \
	src/pipeline/queue.h src/pipeline/reorder.c src/pipeline/reorder.h \
	src/pipeline/request_filter.c src/pipeline/request_filter.h src/pipeline/state.h \
	src/pipeline/thread_ids.c src/pipeline/thread_ids.h src/pipeline/throttling.c \
	src/pipeline/throttling.h src/pipeline/watchdog.c src/pipeline/watchdog.h \
	src/pipeline/zero_copy.c src/pipeline/zero_copy.h \
	src/record/await_windows.c src/record/await_windows.h src/record/budget.c \
	src/record/budget.h src/record/closure_names.c src/record/closure_names.h \
	src/record/connection.c src/record/connection.h src/record/connection_state.h \
	src/record/diagnostics_switch.c src/record/diagnostics_switch.h \
	src/record/discovery_thread.c src/record/discovery_thread.h src/record/drain.c \
	src/record/drain.h src/record/event_counter.c src/record/event_counter.h \
	src/record/expose.c src/record/expose.h src/record/heap_snapshot.c \
	src/record/heap_snapshot.h src/record/launch.c src/record/launch.h \
	src/record/perf_sources.c src/record/perf_sources.h src/record/recorder.c \
	src/record/recorder.h src/record/request_throttle.c src/record/request_throttle.h \
	src/record/sessions.c src/record/sessions.h src/record/target.c src/record/target.h \
	src/record/target_spec.c src/record/target_spec.h src/record/target_table.c \
	src/record/target_table.h src/record/thinning.c src/record/thinning.h \
	src/record/transport.c src/record/transport.h src/record/wakeup_filter.c \
	src/record/wakeup_filter.h \
	src/report/annotate.c src/report/async_plumbing.c src/report/async_plumbing.h \
	src/report/calls.c src/report/counters.c src/report/gc.c src/report/heap.c \
	src/report/heap.h src/report/jit.c src/report/lines.c src/report/overview.c \
	src/report/overview.h src/report/report.c src/report/report.h src/report/request_notes.c \
	src/report/request_notes.h src/report/requests.c src/report/self_check.c \
	src/report/self_check.h src/report/slow_calls.c src/report/stacks.c src/report/startup.c \
	src/report/summary.c src/report/symbol_notes.c src/report/symbol_notes.h \
	src/report/thread_stacks.c src/report/threads.c src/report/top.c src/report/tree.c \
	src/report/waterfall.c src/report/waterfall.h \
	src/symbols/address_space.c src/symbols/address_space.h src/symbols/bundle.c \
	src/symbols/bundle.h src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h src/symbols/demangle.c \
	src/symbols/demangle.h src/symbols/dwarf_lines.c src/symbols/dwarf_lines.h \
	src/symbols/ecma.c src/symbols/ecma.h src/symbols/elf.c src/symbols/elf.h \
	src/symbols/il_body.c src/symbols/il_body.h src/symbols/il_map.c src/symbols/il_map.h \
	src/symbols/il_opcodes.c src/symbols/il_opcodes.h src/symbols/images.c \
	src/symbols/images.h src/symbols/jit_events.c src/symbols/jit_events.h \
	src/symbols/kallsyms.c src/symbols/kallsyms.h src/symbols/lines.c src/symbols/lines.h \
	src/symbols/lock_search.c src/symbols/lock_search.h src/symbols/method_desc.c \
	src/symbols/method_desc.h src/symbols/methods.c src/symbols/methods.h src/symbols/pdb.c \
	src/symbols/pdb.h src/symbols/pdb_search.c src/symbols/pdb_search.h src/symbols/pe.c \
	src/symbols/pe.h src/symbols/pe_debug.c src/symbols/pe_debug.h src/symbols/process_lines.c \
	src/symbols/process_lines.h src/symbols/process_memory.c src/symbols/process_memory.h \
	src/symbols/read_cache.c src/symbols/read_cache.h src/symbols/ready_to_run.c \
	src/symbols/ready_to_run.h src/symbols/runtime_code.c src/symbols/runtime_code.h \
	src/symbols/source.c src/symbols/source.h src/symbols/state_machines.c \
	src/symbols/state_machines.h src/symbols/stripped_image.c src/symbols/stripped_image.h \
	src/symbols/symbol_server.c src/symbols/symbol_server.h \
	src/trace/builtin_events.c src/trace/builtin_events.h src/trace/frame.c src/trace/frame.h \
	src/trace/layout.c src/trace/layout.h src/trace/loss.h src/trace/merge.c src/trace/merge.h \
	src/trace/raw_stack.h src/trace/record.c src/trace/record.h src/trace/schema.c \
	src/trace/schema.h src/trace/values.c src/trace/values.h \
	src/unwind/arm64.c src/unwind/cfi.c src/unwind/deferred_stack.h src/unwind/epilogue_scan.c \
	src/unwind/instructions.c src/unwind/rule.h src/unwind/rule_cache.c \
	src/unwind/rule_cache.h src/unwind/stack_cache.c src/unwind/stack_cache.h \
	src/unwind/unwind.c src/unwind/unwind.h src/unwind/unwind_codes.c src/unwind/walk.c \
	src/unwind/walk.h src/unwind/x86_64.c src/unwind/x86_decode.c src/unwind/x86_decode.h

page_files = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/src/page/web/*)))

# Compiled into the program. Profiles are listed to users in this order.
builtin_data = \
	profiles/dotnet-common.ini profiles/dotnet-sampled-thread-time.ini \
	profiles/gc-verbose.ini profiles/gc-collect.ini profiles/database.ini \
	profiles/cpu-sampling.ini profiles/thread-time.ini profiles/requests.ini \
	profiles/live-heap.ini profiles/continuous.ini profiles/top.ini \
	tracepoints/Microsoft-Windows-DotNETRuntime.events \
	tracepoints/Microsoft-Windows-DotNETRuntime.ini \
	tracepoints/Microsoft-Windows-DotNETRuntimePrivate.events \
	tracepoints/Microsoft-Windows-DotNETRuntimeRundown.events \
	$(page_files)

builtin_files.c: $(builtin_data) build-aux/embed Makefile
	$(AM_V_GEN)$(srcdir)/build-aux/embed $(srcdir) $(builtin_data) >$@.new && mv $@.new $@

# The library that `dntrace instrument` loads into a target, and carries inside itself. It takes none of
# the user's flags, such as those of a sanitizer, and names no C library: see src/profiler/main.c.
profiler_files = $(wildcard $(srcdir)/src/corprof/*.[ch] $(srcdir)/src/profiler/*.[ch])
profiler_sources = $(filter %.c,$(profiler_files)) $(addprefix $(srcdir)/src/, \
	base/alloc.c base/buf.c base/text.c instrument/il_rewriter.c instrument/memory_file.c \
	instrument/method_pattern.c symbols/ecma.c symbols/il_opcodes.c symbols/pe.c)
libdntrace-profiler.so: $(profiler_sources) $(wildcard $(srcdir)/src/*/*.h)
	$(AM_V_CCLD)$(CC) $(AM_CPPFLAGS) $(AM_CFLAGS) -O2 -fPIC -fvisibility=hidden -fno-stack-protector \
		-U_FORTIFY_SOURCE -ffunction-sections -fdata-sections -shared -nostdlib \
		-Wl,--gc-sections,--build-id,-z,now,-z,noexecstack -o $@ $(profiler_sources) -lgcc
src/instrument/library.$(OBJEXT): libdntrace-profiler.so

# One file that needs no library: make dntrace-static
EXTRA_PROGRAMS = dntrace-static
dntrace_static_SOURCES = $(dntrace_SOURCES) src/static/http.c
dntrace_static_LDFLAGS = -static -s -Wl,--gc-sections
dntrace_static_LDADD = libdntrace.a $(LIBPERF_LIBS) -levent_openssl -lssl -lcrypto $(STATIC_LIBS)

# A shared library, which automake would want libtool for if we called it one.
noinst_PROGRAMS = libexample-profiler.so
libexample_profiler_so_SOURCES = \
	examples/profiler/counting.c examples/profiler/names.c \
	examples/profiler/profiler.c examples/profiler/profiler.h examples/profiler/rejit.c \
	src/corprof/com_object.c
libexample_profiler_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
libexample_profiler_so_LDFLAGS = -shared -Wl,--as-needed
libexample_profiler_so_LDADD =

unitdir = $(prefix)/lib/systemd/system
dist_unit_DATA = deploy/dntrace-agent.service
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/dntrace
dist_doc_DATA = README.md $(wildcard $(srcdir)/docs/*)

CLEANFILES = builtin_files.c libdntrace-profiler.so $(EXTRA_PROGRAMS)
EXTRA_DIST = $(builtin_data) $(profiler_files) .clang-format .clang-tidy eslint.config.mjs Directory.Build.props LICENSE \
	build-aux/embed build-aux/install-dependencies build-aux/package build-aux/setup.sh debian deploy \
	examples tests
AM_DISTCHECK_CONFIGURE_FLAGS = --with-libperf=$(LIBPERF_PREFIX)

dist-hook:
	find $(distdir) \( -name '*.o' -o -name .deps -o -name .dirstamp -o -name __pycache__ \) \
		-prune -exec rm -rf {} +

check_PROGRAMS = compose dntrace-audit dntrace-capture dntrace-replay synthesize
compose_SOURCES = tests/tools/compose.c
journal_sources = tests/tools/journal.c tests/tools/journal.h tests/tools/wrap.h
dntrace_capture_SOURCES = $(dntrace_SOURCES) $(journal_sources) tests/tools/capture.c
dntrace_capture_LDFLAGS = -Wl,--wrap=pipeline_new,--wrap=queue_consumed \
	-Wl,--wrap=open,--wrap=opendir,--wrap=pread
dntrace_replay_SOURCES = $(dntrace_SOURCES) $(journal_sources) tests/tools/replay.c
dntrace_replay_LDFLAGS = -Wl,--wrap=recorder_run,--wrap=queue_consumed,--wrap=clock_gettime \
	-Wl,--wrap=open,--wrap=opendir,--wrap=readlink,--wrap=fopen
synthesize_SOURCES = tests/tools/synthesize.c
dntrace_audit_SOURCES = $(dntrace_SOURCES) tests/tools/audit.c tests/tools/wrap.h
dntrace_audit_LDFLAGS = -Wl,--wrap=unwind_stack,--wrap=unwind_defer,--wrap=unwind_resume \
	-Wl,--wrap=address_space_add_method,--wrap=address_space_new
dist_man_MANS = \
	man/dntrace-agent.1 man/dntrace-attach-profiler.1 man/dntrace-collect-linux.1 \
	man/dntrace-collect.1 man/dntrace-convert.1 man/dntrace-expose.1 man/dntrace-heap.1 \
	man/dntrace-instrument.1 man/dntrace-list-profiles.1 man/dntrace-ps.1 man/dntrace-report.1 \
	man/dntrace-script.1 man/dntrace-stacks.1 man/dntrace-top.1 man/dntrace.1

if HAVE_CMOCKA
check_PROGRAMS += unit-tests
TESTS = unit-tests
unit_tests_LDADD = $(LDADD) $(CMOCKA_LIBS)
unit_tests_SOURCES = \
	tests/unit/base.c tests/unit/config.c tests/unit/events.c tests/unit/heap_graph.c \
	tests/unit/il_rewriter.c tests/unit/live_heap.c tests/unit/locations.c tests/unit/main.c \
	tests/unit/method_table.c tests/unit/model.c tests/unit/requests.c tests/unit/rings.c \
	tests/unit/switch_log.c tests/unit/symbols.c tests/unit/trace.c tests/unit/unit.h \
	tests/unit/unwind.c tests/unit/workloads.c tests/unit/zero_copy.c
endif
