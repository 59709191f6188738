/* socket.h - pass descriptors over a Unix socket. Neither call blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_PASSED_FDS 2

bool socket_send_fds(int socket, const void *data, size_t len, const int *fds, size_t count);
/*
 * Returns true if exactly `len` bytes came, and no descriptor was dropped. The elements of `fds`
 * for which none came are set to -1.
 */
bool socket_receive_fds(int socket, void *data, size_t len, int fds[MAX_PASSED_FDS]);
