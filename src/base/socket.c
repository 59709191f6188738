#include "base/socket.h"

#include <string.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

static struct msghdr message_of(struct iovec *data, union control *control, size_t count)
{
	return (struct msghdr){ .msg_iov = data,
				.msg_iovlen = 1,
				.msg_control = control,
				.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0 };
}

bool socket_send_fds(int socket, const void *data, size_t len, const int *fds, size_t count)
{
	union control control = { .space = { 0 } };
	struct iovec vector = { (void *)data, len };
	struct msghdr message = message_of(&vector, &control, count);

	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	if (count)
		memcpy(control.space + CMSG_LEN(0), fds, count * sizeof(int));
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)len;
}

bool socket_receive_fds(int socket, void *data, size_t len, int fds[MAX_PASSED_FDS])
{
	union control control = { .space = { 0 } };
	struct iovec vector = { data, len };
	struct msghdr message = message_of(&vector, &control, MAX_PASSED_FDS);

	if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) != (ssize_t)len ||
	    message.msg_flags & MSG_CTRUNC)
		return false;
	for (size_t i = 0; i < MAX_PASSED_FDS; i++)
		fds[i] = -1;
	if (message.msg_controllen)
		memcpy(fds, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return true;
}
