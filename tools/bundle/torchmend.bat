@echo off
rem Keep this file and torchmend.pyz in the ComfyUI_windows_portable folder, and double-click it.
rem Drop a file or a node's folder on it to have that examined. Other arguments go to torchmend.
rem There are no blocks in parentheses below, because a folder's name may hold one.
setlocal DisableDelayedExpansion
set "STATUS=2"
set "PYTHON="
if not exist "%~dp0torchmend.pyz" goto no_program
if exist "%~dp0venv\Scripts\python.exe" set "PYTHON=%~dp0venv\Scripts\python.exe"
if exist "%~dp0.venv\Scripts\python.exe" set "PYTHON=%~dp0.venv\Scripts\python.exe"
if exist "%~dp0..\python_embeded\python.exe" set "PYTHON=%~dp0..\python_embeded\python.exe"
if exist "%~dp0python_embeded\python.exe" set "PYTHON=%~dp0python_embeded\python.exe"
if not defined PYTHON goto no_python
if "%~1"=="" goto menu
if exist "%~1\" if not "%~1"=="%~f1" goto command
if exist "%~1" goto dropped

:command
rem torchmend takes this for the active environment.
for %%P in ("%PYTHON%") do set "VIRTUAL_ENV=%%~dpP"
"%PYTHON%" -I -S "%~dp0torchmend.pyz" %*
exit /b %ERRORLEVEL%

:dropped
"%PYTHON%" -I -S "%~dp0torchmend.pyz" menu "%~1" --python "%PYTHON%"
set "STATUS=%ERRORLEVEL%"
goto wait

:menu
pushd "%~dp0"
"%PYTHON%" -I -S "%~dp0torchmend.pyz" menu --python "%PYTHON%"
set "STATUS=%ERRORLEVEL%"
popd
goto wait

:no_program
echo torchmend.pyz is missing. Put it in the same folder as this file.
goto wait

:no_python
echo There is no Python beside this file. Move torchmend.bat and torchmend.pyz
echo into the folder that holds python_embeded and run_nvidia_gpu.bat.

:wait
echo.
pause
exit /b %STATUS%
