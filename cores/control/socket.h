/* How a program uses the fake kernel's transport. It opens SOCKET_DEVICE_NAME\PORT, and reads. */
#pragma once

#define SOCKET_DEVICE_NAME "\\Device\\Socket"

/* A port in 16 bits, and then the datagram. It is buffered. */
#define SOCKET_SEND 0x0012a000U
