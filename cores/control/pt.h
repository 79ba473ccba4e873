/* Why the kernel hands a buffer of Intel PT to the host. */
#pragma once

/* The kernel's events, with their names in a WPR profile. Trace files store their numbers. */
#define PT_EVENTS(EVENT)                                                                           \
    EVENT(SWITCH, "CSwitch")                                                                       \
    EVENT(READY_THREAD, "ReadyThread")                                                             \
    EVENT(SYSTEM_CALL_ENTER, "SystemCallEnter")                                                    \
    EVENT(SYSTEM_CALL_EXIT, "SystemCallExit")                                                      \
    EVENT(PROCESS_CREATE, "ProcessCreate")                                                         \
    EVENT(THREAD_CREATE, "ThreadCreate")                                                           \
    EVENT(IMAGE_LOAD, "ImageLoad")

enum pt_occasion {
#define PT_ENUMERATOR(event, name) PT_AT_##event,
    PT_EVENTS(PT_ENUMERATOR)
#undef PT_ENUMERATOR
    PT_EVENT_COUNT,

    PT_OF_THREAD = 0x80, /* its ring at the end, or the next part of its lossless trace */
    PT_OF_CPU,           /* the next part of the host's own trace */
};
