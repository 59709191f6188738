#include "cli/open_output.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "cli/cli.h"

#define RETRY_INTERVAL_MS 20

static bool lacks_reader(const struct error *err, const char *path)
{
	struct stat st;

	return err && error_errnum(err) == ENXIO && stat(path, &st) == 0 && S_ISFIFO(st.st_mode);
}

struct error *open_output(struct output *output, const char *path, bool binary, int stop_fd)
{
	for (bool is_first = true;; is_first = false) {
		struct error *err = output_open(output, path, binary);
		if (!lacks_reader(err, path))
			return err;
		error_free(err);
		if (is_first)
			say("Waiting for a reader to open the FIFO %s.", path);
		if (poll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, RETRY_INTERVAL_MS) > 0)
			return error_with(STATUS_TRACING,
					  "a signal came before a reader opened the FIFO %s", path);
	}
}
