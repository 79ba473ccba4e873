/* What the arguments of the system services are. docs/trace-format.md lists the types. */
#pragma once

/* `service` has no "Nt", and `name` is as in fakekernel/services.inc. NULL if it is not known. */
const char *parameter_known_type(const char *service, const char *name);

/* The same, with "pointer" for what is not known. */
const char *parameter_type(const char *service, const char *name);
