/* One simulated processor: a CPU, its local APIC, and the rules for taking interrupts. */
#pragma once

#include "sim/machine/apic.h"
#include "sim/machine/engine.h"
#include "sim/machine/machine.h"
#include "sim/machine/pt/unit.h"
#include "sim/machine/update.h"

enum pt_owner {
    PT_OF_GUEST,
    PT_OF_HOST,
    PT_OWNER_COUNT,
};

enum processor_activity {
    PROCESSOR_AWAITING_STARTUP,
    PROCESSOR_RUNNING,
    PROCESSOR_HALTED,
};

struct processor {
    unsigned id;
    struct emulator_cpu *cpu;
    struct apic apic;
    enum processor_activity activity;
    bool nmi_pending;
    bool nmi_blocked;        /* until the next iret */
    unsigned unclaimed_nmis; /* of those that came as a disturbance */
    struct update update;    /* While one has begun, interrupts wait. */
    struct pt_unit units[PT_OWNER_COUNT];
    struct ram *ram;
    struct history *history;
};

void processor_receive(struct processor *processor, const struct apic_message *message);

void processor_disturb(struct processor *processor, enum disturbance disturbance,
                       const struct disturbance_wiring *wiring);

/* True once for each NMI that came as a disturbance. */
bool processor_claim_nmi(struct processor *processor);

/* Brings the APIC's task priority up to date. */
void processor_follow_cr8(struct processor *processor);

/* True if it is running, or has an interrupt to wake up for. */
bool processor_can_run(const struct processor *processor);

/* Finds an interrupt or NMI that can be taken now, and acknowledges it. */
bool processor_accept_interrupt(struct processor *processor, struct cpu_event *event);

/* True if an interrupt only waits for the end of an interrupt shadow. */
bool processor_is_about_to_be_interrupted(const struct processor *processor);

/* The block endings after which a waiting interrupt may become deliverable. */
unsigned processor_watched_endings(const struct processor *processor);

/*
 * Enters the event's handler, or that of the faults which this raises.
 * Returns MACHINE_RUNNING, MACHINE_TRIPLE_FAULT, or MACHINE_INCAPABLE in real or virtual-8086 mode.
 */
enum machine_status processor_deliver(struct processor *processor, struct cpu_event event,
                                      struct history_time when);
