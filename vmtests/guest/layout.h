/* A payload's files. Those of the plan go by their numbers. */
#pragma once

#define PAYLOAD_FOLDER     "ntsim"
#define PAYLOAD_CONTROLLER "ntsim-vm.exe"
#define PAYLOAD_PLAN       "plan"
