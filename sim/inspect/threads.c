#include "sim/inspect/threads.h"

enum {
    MAX_THREADS = 4096
};

GArray *threads_list(const struct guest *guest)
{
    const struct notice_booted *kernel = &guest->system->kernel;
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct thread));
    uint64_t link = kernel->thread_list;

    while (threads->len < MAX_THREADS && guest_read_pointer(guest, link, &link) &&
           link != kernel->thread_list) {
        struct thread thread = {.address = link - kernel->thread.link};
        uint8_t is_waiting;
        uint64_t obstacle;

        if (!guest_read(guest, thread.address + kernel->thread.waiting, &is_waiting, 1) ||
            !guest_read_pointer(guest, thread.address + kernel->thread.id, &thread.id) ||
            !guest_read_pointer(guest, thread.address + kernel->wait.thread_obstacle, &obstacle)) {
            break;
        }
        thread.is_waiting = is_waiting != 0;
        thread.waits_for_lock = thread.is_waiting && obstacle != 0;
        g_array_append_val(threads, thread);
    }
    return threads;
}

const struct thread *threads_find(const GArray *threads, uint64_t address)
{
    for (size_t i = 0; i < threads->len; i++) {
        if (threads_at(threads, i)->address == address) {
            return threads_at(threads, i);
        }
    }
    return NULL;
}

bool thread_read_registers(const struct guest *guest, const struct thread *thread,
                           struct cpu_registers *registers)
{
    const struct notice_booted *kernel = &guest->system->kernel;
    const struct cpu_registers *cpu = guest->cpu;
    uint64_t *general = registers->general;
    uint64_t process;

    *registers = (struct cpu_registers){
        .ip = kernel->resume_ip, .cr0 = cpu->cr0, .cr4 = cpu->cr4, .efer = cpu->efer};
    if (!guest_read_pointer(guest, thread->address + kernel->thread.process, &process) ||
        !guest_read(guest, process + kernel->thread.root_table, &registers->cr3,
                    sizeof(registers->cr3)) ||
        !guest_read_pointer(guest, thread->address + kernel->thread.saved_sp, &general[X86_RSP])) {
        return false;
    }
    /* On x86, SwapContext leaves its frame pointer on top of the stack. */
    return system_arch(guest->system) != ARCH_X86 ||
           guest_read_pointer(guest, general[X86_RSP], &general[X86_RBP]);
}
