/* Drivers as services in the registry. */
#pragma once

#include "fakekernel/nt.h"

/* Makes the service's key, unless it has one that names an image, and gives its path in pool. */
NTSTATUS IopRegisterService(PCUNICODE_STRING Service, PCUNICODE_STRING Image, PUNICODE_STRING Path);
