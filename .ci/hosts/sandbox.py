"""Network and process namespaces with only loopback, an empty environment and a fresh home."""

import contextlib
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS_FOR_A_COMMAND = 240
PORT = 8080  # Any port is free in the namespace.


def find(program: str) -> str:
    return shutil.which(program) or sys.exit(f"`{program}` is not on the PATH.")


def run_isolated(command: list[str]) -> int:
    """Runs `command` as the first process of new namespaces. All the others end with it."""
    path = os.pathsep.join([str(Path(find("node")).parent), os.defpath])
    unshare = [find("unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    return subprocess.run([*unshare, *command], env={"PATH": path}, check=False).returncode


def loopback_up() -> None:
    if os.getpid() != 1:
        sys.exit("This is not a namespace of its own.")
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def running_programs() -> list[Path]:
    programs = []
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):  # It has ended.
            programs.append(link.readlink())
    return programs


class Sandbox:
    """The surroundings of one run of a host. It can be made only under `run_isolated`."""

    def __init__(
        self, folder: Path, host: Path, server: Path, transport: str, env: dict[str, str]
    ) -> None:
        loopback_up()
        self.folder, self.host, self.server, self.transport = folder, host, server, transport
        self.home, self.work, temporary = (folder / name for name in ["home", "work", "tmp"])
        for each in [self.home, self.work, temporary]:
            each.mkdir()
        self.env = {"HOME": str(self.home), "TMPDIR": str(temporary), "PATH": os.environ["PATH"]}
        self.env |= {"DO_NOT_TRACK": "1", "NO_COLOR": "1"} | env
        self.url = self.serve() if transport == "http" else None
        self.target = self.url or str(server)
        # The command `tenon`, if that is to add the server to the host.
        self.tenon: Path | None = None

    def write(self, path: str, text: str) -> None:
        """Writes a file in the home folder."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def install(self, host: str, name: str) -> None:
        """Adds the server with `tenon install`."""
        command = [str(self.tenon), "install", host, "--name", name, "--", self.target]
        subprocess.run(command, env=self.env, cwd=self.work, check=True)

    def serve(self) -> str:
        """Starts the server on HTTP, and gives its URL."""
        command = [str(self.server), "--http", str(PORT), "--log-requests"]
        with (self.folder / "server.log").open("w") as log:
            subprocess.Popen(
                command, env=self.env, cwd=self.work, stdin=subprocess.DEVNULL, stderr=log
            )
        for _ in range(100):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                    return f"http://127.0.0.1:{PORT}/mcp"
            time.sleep(0.1)
        sys.exit("The server does not listen.")

    def run_host(self, *arguments: str) -> str:
        """Runs a command of the host, and gives its stdout."""
        command = [str(self.host), *arguments]
        with (
            (self.folder / "host.log").open("a") as log,
            tempfile.TemporaryFile("w+", dir=self.folder) as out,
        ):
            print("$", *command, file=log, flush=True)
            child = subprocess.Popen(
                command,
                env=self.env,
                cwd=self.work,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
            )
            try:
                ending = f"exit code {child.wait(SECONDS_FOR_A_COMMAND)}"
            except subprocess.TimeoutExpired:
                child.kill()
                ending = "it timed out"
            out.seek(0)
            text = out.read()
            print(f"{text}[{ending}]", file=log)
        return text

    def server_is_left(self) -> bool:
        """Whether a stdio server still runs, three seconds after its host ended."""
        for _ in range(30):
            if self.server not in running_programs():
                return False
            time.sleep(0.1)
        return True
