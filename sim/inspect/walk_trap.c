/* The frame that the CPU pushes, for a walk that starts where no code describes it yet. */
#include "sim/inspect/walk.h"

#define FLAGS_FIXED_BITS 0xffffffffffc0802aULL

enum {
    MAX_SELECTOR = 0x40,
    PRIVILEGE_BITS = 3,
};

bool walk_through_cpu_frame(struct walk *walk, uint64_t address)
{
    const struct system *system = walk->guest->system;
    const size_t word = system_pointer_size(system);
    uint64_t frame[FRAME_SP];

    for (size_t i = 0; i < COUNT_OF(frame); i++) {
        if (!guest_read_pointer(walk->guest, address + i * word, &frame[i])) {
            return false;
        }
    }
    const uint16_t cs = (uint16_t)frame[FRAME_CS];
    uint64_t *sp = &walk->general[X86_RSP];

    if (cs == 0 || cs >= MAX_SELECTOR || (frame[FRAME_FLAGS] & FLAGS_FIXED_BITS) != RFLAGS_FIXED ||
        !system_module_at(system, frame[FRAME_IP])) {
        return false;
    }
    walk->frame = (struct frame){.ip = frame[FRAME_IP]};
    *sp = address + FRAME_SP * word;
    return (system_arch(system) == ARCH_X86 && (cs & PRIVILEGE_BITS) == 0) ||
           guest_read_pointer(walk->guest, *sp, sp);
}
