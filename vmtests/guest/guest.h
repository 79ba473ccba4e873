/* ntsim-vm.exe: the plan's interpreter on Windows. Its notices go out as debug prints. */
#pragma once

#include "cores/control/notice.h"

/* ---- main.c ---- */

void send_notice(enum notice_type type, const void *body);
/* Of the plan's file with that number. It lasts until the next call. */
const uint16_t *payload_path(uint32_t file);

/* ---- setup.c ---- */

/*
 * The NTSTATUS behind GetLastError. Several share one error, so one that the step expects comes
 * first.
 */
uint32_t last_status(const struct plan_step *step);
plan_action add_file, fill_key;

/* ---- drivers.c ---- */

plan_action load_driver, unload_driver;
uint32_t control_tracer(uint32_t request, const void *input, uint32_t input_size, void *output,
                        uint32_t output_size);
void let_go_of_tracer(void);

/* ---- programs.c ---- */

plan_action run_program;
