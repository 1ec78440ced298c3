/* Sharing through the runtime's handshake, as a driver for a real NPU would. */
#ifndef MOCK_SHARING_H
#define MOCK_SHARING_H

const void *find_table(const char *name);

#endif
