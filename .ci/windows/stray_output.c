// Stands for a C library that uses the standard streams. It is linked into the portable fixture,
// and runs as that exits, since a call from Rust would need `unsafe`.

#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

__attribute__((destructor)) static void use_standard_streams(void) {
  if (!getenv("FIXTURE_USES_C")) return;

  const char *line = "from WriteFile\n";
  DWORD written;
  WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), line, strlen(line), &written, NULL);

  line = "from descriptor 1\n";
  _write(1, line, strlen(line));

  char byte;
  printf("from printf, after %d bytes of descriptor 0\n", _read(0, &byte, 1));
  fflush(stdout);

  system("echo from system");
}
