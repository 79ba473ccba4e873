@echo off
rem Prepares this Windows machine for `ntsim vm`. Run it once, as an administrator, with
rem ntsim-vm.exe beside it. Then shut down. It weakens the machine, so use it only on a test image.
setlocal

rem Kernel debugging on the first serial port. Secure Boot must be off.
bcdedit /debug on || exit /b 1
bcdedit /dbgsettings serial debugport:1 baudrate:115200 || exit /b 1

rem Drivers with a test signature load.
bcdedit /set testsigning on || exit /b 1

rem No repair screen after a crash, and each start is a real boot.
bcdedit /set bootstatuspolicy ignoreallfailures || exit /b 1
bcdedit /set recoveryenabled no || exit /b 1
powercfg /hibernate off
powercfg /change standby-timeout-ac 0

rem Memory integrity would forbid the tracer's patches.
bcdedit /set hypervisorlaunchtype off

rem DbgPrint reaches the debugger, as does DbgPrintEx with a third party's component.
for %%c in (DEFAULT IHVDRIVER IHVBUS IHVNETWORK IHVVIDEO IHVAUDIO IHVSTREAMING) do (
    reg add "HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Debug Print Filter" /v %%c /t REG_DWORD /d 15 /f || exit /b 1
)

rem The controller waits for a payload from each start on.
if not exist "%SystemDrive%\ntsim" mkdir "%SystemDrive%\ntsim"
copy /y "%~dp0ntsim-vm.exe" "%SystemDrive%\ntsim" || exit /b 1
schtasks /create /f /tn ntsim /sc onstart /ru SYSTEM /tr "%SystemDrive%\ntsim\ntsim-vm.exe await" || exit /b 1

echo This machine is prepared. Shut it down.
