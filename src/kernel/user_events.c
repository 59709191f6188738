#include "kernel/user_events.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/random.h>

#include "base/file.h"
#include "kernel/tracepoints.h"

/* The tracepoint's fields must be exactly those that the runtime registers. */
#define LAYOUT "u8 version; u16 event_id; __rel_loc u8[] extension; __rel_loc u8[] payload"

/* The interface of Linux 6.4, whose header older systems lack. */
struct __attribute__((packed)) registration {
	uint32_t size;
	uint8_t enable_bit, enable_size;
	uint16_t flags;
	uint64_t enable_address, description;
	uint32_t write_index;
};

struct __attribute__((packed)) unregistration {
	uint32_t size;
	uint8_t enable_bit, reserved[3];
	uint64_t enable_address;
};

#define REGISTER _IOWR('*', 0, void *)
#define UNREGISTER _IOW('*', 2, void *)

struct error *user_events_open(struct user_events *events, bool unique_names)
{
	const char *directory;
	uint16_t random = 0;

	*events = (struct user_events){ .fd = -1 };
	TRY(tracepoints_directory(&directory));
	auto_free char *path = xasprintf("%s/user_events_data", directory);
	auto_close int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_with(
			STATUS_PLATFORM,
			"this kernel has no user_events (Linux 6.4 with CONFIG_USER_EVENTS)");
	if (fd < 0)
		return error_errno(errno, "cannot open user_events_data in tracefs");
	if (file_number("/proc/sys/kernel/panic_on_warn", 0))
		return error_with(STATUS_PLATFORM, "kernel.panic_on_warn is set, so one event over "
						   "8 KB in user_events would crash this machine");
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = (uintptr_t)path >> 12;
	/* Two recorders on one tracepoint would each see every event twice. */
	events->prefix =
		unique_names ? xasprintf("dntrace_%d_%04x_", getpid(), random) : xstrdup("");
	events->fd = take_fd(&fd);
	return NULL;
}

struct error *user_events_register(struct user_events *events, const char *suffix, char **name,
				   uint32_t *id)
{
	auto_draft struct schema_draft draft = { 0 };
	auto_free char *full = xasprintf("%s%s", events->prefix, suffix);
	auto_free char *description = xasprintf("%s " LAYOUT, full);
	/* The kernel writes to this word until it is unregistered. */
	uint32_t *word = xcalloc(1, sizeof(*word));
	struct registration request = {
		.size = sizeof(request),
		.enable_size = sizeof(*word),
		.enable_address = (uintptr_t)word,
		.description = (uintptr_t)description,
	};

	vec_push(&events->enable_words, word);
	if (ioctl(events->fd, REGISTER, &request) < 0)
		return error_errno(errno, "cannot register the tracepoint %s", full);
	TRY(tracepoint_describe("user_events", full, &draft));
	*id = draft.schema.id;
	*name = xstrdup(full);
	return NULL;
}

void user_events_close(struct user_events *events)
{
	vec_each(word, &events->enable_words) {
		struct unregistration request = { .size = sizeof(request),
						  .enable_address = (uintptr_t)*word };
		ioctl(events->fd, UNREGISTER, &request);
		free(*word);
	}
	vec_free(&events->enable_words);
	close_if_open(&events->fd);
	free(events->prefix);
	events->prefix = NULL;
}
