/* By unwind data, which also leads through the tracer's thunks and the kernel's trap frames. */
#include "cores/pe/unwind.h"
#include "cores/ports/nt/stack.h"

enum {
    MOST_OWN_FRAMES = 16
};

static bool read_stack(void *trace, uint64_t address, void *buffer, size_t size)
{
    return size == sizeof(uintptr_t) && stack_read(trace, address, buffer);
}

static bool unwind(struct stack_trace *trace, struct image_place place,
                   struct pe_unwind_registers registers, struct pe_frame *frame)
{
    const struct pe_unwind_port port = {read_stack, trace};

    if (!place.image || !place.image->can_unwind) {
        trace->is_cut = true;
        return false;
    }
    const struct pe_image *image = &place.image->pe;

    if (pe_unwind(image, place.base, pe_function_at(image, *registers.ip - place.base), registers,
                  &port, frame) != PE_OK) {
        trace->is_cut = true;
        return false;
    }
    if (!frame->interrupted) {
        *registers.ip = stack_real_address(*registers.ip, frame->return_slot);
    }
    return true;
}

/* The slot is found on the way. */
void stack_walk(struct stack_trace *trace, const uintptr_t *slot)
{
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t ip;
    const struct pe_unwind_registers registers = {&ip, general, NULL};
    struct pe_frame frame;

    __asm__ volatile(".set .Loffset, 0\n"
                     ".irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
                     "mov %%\\name, .Loffset(%1)\n"
                     ".set .Loffset, .Loffset + 8\n"
                     ".endr\n"
                     "lea 0(%%rip), %0\n"
                     "nop"
                     : "=a"(ip)
                     : "c"(general)
                     : "memory");

    for (unsigned own = 0; tracer_holds(ip); own++) {
        if (own == MOST_OWN_FRAMES ||
            !unwind(trace, tracer_find_image(trace->pid, ip), registers, &frame)) {
            return;
        }
        /* That is a tracepoint's trap, from behind its int3. The event itself names the place. */
        if (frame.interrupted) {
            ip--;
            if (!unwind(trace, tracer_find_image(trace->pid, ip), registers, &frame)) {
                return;
            }
            break;
        }
    }
    for (;;) {
        const struct image_place place = tracer_find_image(trace->pid, ip);

        if (!stack_add(trace, ip, place) || !unwind(trace, place, registers, &frame)) {
            return;
        }
    }
}
