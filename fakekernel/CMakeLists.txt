ntsim_guest_image(ntoskrnl
    OUTPUT ${NTSIM_GUEST_DIR}/x64/ntoskrnl.exe
    BYPRODUCTS ${NTSIM_KERNEL_IMPORTS}
    SOURCES
        arch/x64/apic.c arch/x64/context.S arch/x64/exception.c arch/x64/paging.c
        arch/x64/processor.c arch/x64/scope.c arch/x64/start.S arch/x64/switch.S
        arch/x64/thread.c arch/x64/trap.c arch/x64/trap_entry.S
        ex/event.c ex/init.c ex/list.c ex/lookaside.c ex/mutex.c ex/plan.c ex/resource.c
        ex/rundown.c ex/system.c ex/worker.c
        io/device.c io/driver.c io/file.c io/finish.c io/irp.c io/remove_lock.c io/request.c
        io/safe_queue.c io/transfer.c io/work.c
        kd/notice.c kd/print.c
        ke/apc.c ke/bugcheck.c ke/clock.c ke/dpc.c ke/idle.c ke/ipi.c ke/irql.c ke/scheduler.c
        ke/signal.c ke/spinlock.c ke/start.c ke/thread.c ke/timer.c ke/wait.c
        mm/fault.c mm/frames.c mm/image.c mm/imports.c mm/mdl.c mm/pageable.c mm/physical.c
        mm/pool.c mm/slab.c mm/space.c mm/stack.c
        ob/handle.c ob/namespace.c ob/object.c
        ps/notify.c ps/thread.c
        rtl/bitmap.c rtl/calendar.c rtl/cstring.c rtl/format.c rtl/memory.c rtl/printf.c
        rtl/string.c
    OBJECTS guest_cores
    # Without tail calls, every caller shows in a post-mortem's stack.
    COMPILE -D_NTOSKRNL_ -D_NTSYSTEM_ -D_NTHALDLL_ -D_CRTIMP= ${NTSIM_NO_VECTORS} ${NTSIM_HOTPATCH}
            $<$<COMPILE_LANGUAGE:C>:-fno-optimize-sibling-calls>
    LINK /debug /functionpadmin /entry:KiSystemStartup /base:0xfffff80000000000
         /def:${CMAKE_CURRENT_SOURCE_DIR}/exports.def /implib:${NTSIM_KERNEL_IMPORTS}
    DEPENDS exports.def)

# The boot loader is a flat 32-bit Multiboot image.
add_library(loader_objects OBJECT
    boot/entry.S boot/loader.c arch/x64/loader.c arch/x64/loader_exit.S rtl/memory.c
    ../cores/pe/image.c ../cores/pe/map.c)
target_compile_options(loader_objects PRIVATE --target=i386-none-elf -O2
    "$<$<COMPILE_LANGUAGE:C>:-ffreestanding;-fno-pic;-ffunction-sections;-mgeneral-regs-only>")
add_custom_command(OUTPUT ${NTSIM_GUEST_DIR}/x64/loader.bin
    COMMAND ${NTSIM_LD_LLD} --oformat=binary --gc-sections -T ${CMAKE_CURRENT_SOURCE_DIR}/boot/loader.ld
            -o ${NTSIM_GUEST_DIR}/x64/loader.bin $<TARGET_OBJECTS:loader_objects>
    DEPENDS loader_objects $<TARGET_OBJECTS:loader_objects> boot/loader.ld
    COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(loader ALL DEPENDS ${NTSIM_GUEST_DIR}/x64/loader.bin)

foreach(name IN ITEMS calendar dispatcher exceptions executive exhaustion io memory safe_queue
                      strings)
    ntsim_guest_test(${name} SOURCES tests/${name}.c)
endforeach()
