#include "kernel/tracepoints.h"

#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <tracefs.h>

#include "base/file.h"
#include "base/text.h"

#define MOUNT_POINT "/sys/kernel/tracing"

/*
 * Mounts tracefs, and stores a descriptor of it or -errno in `result`. It runs on a thread of its
 * own, whose mount namespace ends with it. The descriptor keeps the mount usable afterwards, and
 * our other threads and children stay in the namespace they had.
 */
static void *mount_privately(void *result)
{
	int *fd = result;

	if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tracefs", MOUNT_POINT, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
	    (*fd = open(MOUNT_POINT, O_PATH | O_CLOEXEC)) < 0)
		*fd = -errno;
	return NULL;
}

static struct error *find_directory(char **ret)
{
	/* libtracefs allocates this, and does not say who frees it, so we keep it. */
	static const char *mounted;
	pthread_t thread;
	int fd = -EAGAIN;

	/* Any other libtracefs call would mount tracefs for the whole machine, and leave it. */
	if (tracefs_tracing_dir_is_mounted(false, &mounted) > 0 && mounted) {
		auto_free char *events = xasprintf("%s/events", mounted);
		if (faccessat(AT_FDCWD, events, R_OK, AT_EACCESS) < 0)
			return error_errno(errno, "cannot read %s", events);
		*ret = xstrdup(mounted);
		return NULL;
	}
	if (pthread_create(&thread, NULL, mount_privately, &fd) == 0)
		pthread_join(thread, NULL);
	if (fd < 0)
		return error_errno(-fd, "tracefs is not mounted, and mounting it failed");
	*ret = xasprintf("/proc/self/fd/%d", fd);
	return NULL;
}

struct error *tracepoints_directory(const char **ret)
{
	static char *directory;

	if (!directory) {
		struct error *err = find_directory(&directory);
		if (err && (err->errnum == EPERM || err->errnum == EACCES))
			return error_remedy(
				err, "run dntrace as root; in a container, add CAP_SYS_ADMIN");
		if (err)
			return error_status(err, STATUS_PLATFORM);
		tracefs_set_tracing_dir(directory);
	}
	*ret = directory;
	return NULL;
}

static void free_list(char ***list)
{
	tracefs_list_free(*list);
}

struct error *tracepoints_match(const char *system, const char *name,
				struct error *(*visit)(void *context, const char *system,
						       const char *name),
				void *context)
{
	const char *directory = NULL;
	bool found = false;

	TRY(tracepoints_directory(&directory));
	__attribute__((cleanup(free_list))) char **systems = tracefs_event_systems(directory);
	for (char **s = systems; s && *s; s++) {
		/* The "ftrace" system holds ftrace's own record types, which perf cannot open. */
		if (fnmatch(system, *s, 0) != 0 || strcmp(*s, "ftrace") == 0)
			continue;
		__attribute__((cleanup(free_list))) char **names =
			tracefs_system_events(directory, *s);
		for (char **n = names; n && *n; n++) {
			if (fnmatch(name, *n, 0) != 0)
				continue;
			found = true;
			TRY(visit(context, *s, *n));
		}
	}
	if (found)
		return NULL;
	return error_remedy(
		error_with(STATUS_ARGUMENT, "this kernel has no tracepoint '%s:%s'", system, name),
		"'perf list tracepoint' shows the ones it has");
}

/* Returns the type of a scalar or of an array's element, or 0 if that is not an integer. */
static enum field_type integer_type(const struct tep_format_field *field, unsigned size)
{
	bool is_signed =
		field->flags & TEP_FIELD_IS_SIGNED && !(field->flags & TEP_FIELD_IS_POINTER);

	if (size != 1 && size != 2 && size != 4 && size != 8)
		return 0;
	return FIELD_I8 + 2 * __builtin_ctz(size) + !is_signed;
}

/* libtraceevent takes u8 arrays for strings too, which would cut addresses at a zero byte. */
static bool is_text(const struct tep_format_field *field)
{
	return field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") &&
	       !strstr(field->type, "unsigned");
}

static void add_bytes(struct schema_draft *draft, const char *name, unsigned size)
{
	schema_draft_field(draft, name, FIELD_FIXED_ARRAY, size);
	schema_draft_field(draft, "", FIELD_U8, 0);
}

static void add_field(struct schema_draft *draft, const struct tep_format_field *field)
{
	enum field_type element = is_text(field)			  ? FIELD_CHAR8 :
				  integer_type(field, field->elementsize) ?:
									    FIELD_U8;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		schema_draft_field(
			draft, field->name,
			field->flags & TEP_FIELD_IS_RELATIVE ? FIELD_REL_LOC : FIELD_DATA_LOC, 0);
		schema_draft_field(draft, "", element, 0);
	} else if (field->flags & TEP_FIELD_IS_ARRAY && field->size % field_size(element) == 0) {
		schema_draft_field(draft, field->name, FIELD_FIXED_ARRAY,
				   field->size / field_size(element));
		schema_draft_field(draft, "", element, 0);
	} else if (integer_type(field, field->size)) {
		schema_draft_field(draft, field->name, integer_type(field, field->size), 0);
	} else {
		add_bytes(draft, field->name, field->size);
	}
}

/* NetTrace fields have no offsets, so the holes that alignment leaves become fields too. */
static void add_fields(struct schema_draft *draft, const struct tep_format_field *field,
		       int *offset)
{
	for (; field; field = field->next) {
		if (field->offset < *offset || field->size <= 0)
			continue;
		if (field->offset > *offset) {
			auto_free char *name = xasprintf("_padding%d", *offset);
			add_bytes(draft, name, field->offset - *offset);
		}
		add_field(draft, field);
		*offset = field->offset + field->size;
	}
}

struct error *tracepoint_parse(const char *system, char *format, struct schema_draft *draft)
{
	/* Drop the print format: we do not need it, and libtraceevent cannot parse them all. */
	const char *print = strstr(format, "\nprint fmt:");
	auto_free char *layout =
		xasprintf("%.*s\nprint fmt: \"\"\n",
			  (int)(print ? (size_t)(print - format) : strlen(format)), format);
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	int offset = 0;

	draft->schema.format = schema_draft_own(draft, format);
	tep_set_long_size(tep, sizeof(long));
	tep_parse_format(tep, &event, layout, strlen(layout), system);
	if (event) {
		draft->schema.provider = schema_draft_own(draft, xstrdup(system));
		draft->schema.name = schema_draft_own(draft, xstrdup(event->name));
		draft->schema.id = event->id;
		add_fields(draft, event->format.common_fields, &offset);
		add_fields(draft, event->format.fields, &offset);
	}
	tep_free(tep);
	return event ? NULL : error_new("its format is not understood");
}

struct error *tracepoint_describe(const char *system, const char *name, struct schema_draft *draft)
{
	const char *directory = NULL;

	TRY(tracepoints_directory(&directory));
	char *format = file_text("%s/events/%s/%s/format", directory, system, name);
	struct error *err =
		format ? tracepoint_parse(system, format, draft) : error_errno(errno, "no format");
	return err ? error_wrap(err, "cannot use tracepoint %s:%s", system, name) : NULL;
}
