// Usage: without_stderr PROGRAM
// Runs a program as a host without a console can: with a stdin and a stdout, and no handle for
// stderr. Rust's `Command` always passes one.

#include <stdio.h>
#include <windows.h>

int main(int count, char **arguments) {
  if (count != 2) {
    fputs("Usage: without_stderr PROGRAM\n", stderr);
    return 2;
  }
  STARTUPINFOA streams = {
      .cb = sizeof streams,
      .dwFlags = STARTF_USESTDHANDLES,
      .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
      .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
  };
  PROCESS_INFORMATION child;
  DWORD code;
  if (!CreateProcessA(arguments[1], NULL, NULL, NULL, TRUE, DETACHED_PROCESS, NULL, NULL, &streams, &child) ||
      WaitForSingleObject(child.hProcess, INFINITE) != WAIT_OBJECT_0 ||
      !GetExitCodeProcess(child.hProcess, &code)) {
    fprintf(stderr, "cannot run the program: error %lu\n", GetLastError());
    return 1;
  }
  return code;
}
