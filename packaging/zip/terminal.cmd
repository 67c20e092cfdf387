@echo off
rem Opens a terminal in which the scops command works.
if not exist "%~dp0scops.exe" (
    echo Unpack the whole zip first: right-click it and choose Extract All.
    pause
    exit /b 1
)
set "PATH=%~dp0;%PATH%"
cd /d "%USERPROFILE%"
cmd /k scops devices
