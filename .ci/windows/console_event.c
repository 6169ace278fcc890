// Usage: console_event PROCESS_ID EVENT
// Delivers a console event to one process as Windows does, on a new thread that runs `CtrlRoutine`,
// and waits for that thread. `GenerateConsoleCtrlEvent` can send only Ctrl-C and Ctrl-Break.

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int main(int count, char **arguments) {
  if (count != 3) {
    fputs("Usage: console_event PROCESS_ID EVENT\n", stderr);
    return 2;
  }
  HANDLE process = OpenProcess(PROCESS_ALL_ACCESS, FALSE, strtoul(arguments[1], NULL, 10));
  void *event = (void *)strtoull(arguments[2], NULL, 10);
  // A system DLL has the same address in every process.
  void *routine = GetProcAddress(GetModuleHandleA("kernelbase.dll"), "CtrlRoutine");
  HANDLE thread = routine ? CreateRemoteThread(process, NULL, 0, routine, event, 0, NULL) : NULL;
  if (!thread || WaitForSingleObject(thread, 30000) != WAIT_OBJECT_0) {
    fprintf(stderr, "cannot deliver the event: error %lu\n", GetLastError());
    return 1;
  }
  return 0;
}
