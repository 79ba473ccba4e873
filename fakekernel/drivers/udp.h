/* What the loopback transport and its clients share. */
#pragma once

#include "fakekernel/io/io.h"

#include <tdikrnl.h>

#define UDP_DEVICE_NAME L"\\Device\\Udp"

enum {
    UdpLargestDatagram = 65507,
    UdpLoopbackNetwork = 127,
    UdpLoopbackHost = 0x0100007f, /* in network order, as ports are */
};

static inline TA_IP_ADDRESS UdpAddressOf(USHORT Port)
{
    return (TA_IP_ADDRESS){
        1, {{TDI_ADDRESS_LENGTH_IP, TDI_ADDRESS_TYPE_IP, {{Port, UdpLoopbackHost, {0}}}}}};
}
