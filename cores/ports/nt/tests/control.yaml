description: The tracer's requests, as a controller makes them. The driver holds the tests.
arch: [x86, x64]
cpus: 2
drivers: [control.sys]
probes: ["fbt:control:DriverEntry:return"] # so that the tracer is there
