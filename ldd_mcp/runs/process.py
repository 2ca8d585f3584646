"""Running a command, keeping the end of its output, and leaving none of its processes behind."""

import errno
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from ldd_mcp.runs.streams import Relay

# Seconds that what the command left running gets to finish writing, and then to end when asked.
_FLUSH_GRACE = 2.0
_TERM_GRACE = 1.0
_POLL = 0.05

# The watcher leads the command's process group and reads a pipe that only we hold open. However
# we end, even by SIGKILL, the pipe closes and it kills the group. It also kills the group named
# by the command's pid, which exists if the command made one of its own, as `timeout` does.
_WATCHER = (
    "trap '' HUP INT QUIT TERM USR1 USR2 TSTP TTIN TTOU; echo; "
    'read -r pid; read -r _; kill -s KILL -- "-$pid"; kill -s KILL 0'
)


class Finished(NamedTuple):
    status: int
    """The exit status, or minus the signal that ended it."""
    output: bytes = b""
    cut_short: str | None = None
    """What from outside kept it from running to its end. Completes the sentence "it ..."."""
    mid_line: bool = False
    """Whether the cursor was left in the middle of a line."""
    timed_out: bool = False
    left_running: bool = False
    """Whether something that it started was still running well after its end."""


def execute(command: Sequence[str]) -> Finished:
    """As if it had been typed bare."""
    with Relay() as relay:
        try:
            status, interrupt, left_running = _run(command, relay)
        except OSError as error:
            if error.errno == errno.ENOENT:
                return Finished(127, cut_short="was not found")
            return Finished(126, cut_short=f"could not be started ({error.strerror})")
        relay.finish()
    cut_short = None
    if interrupt:
        cut_short = f"was interrupted by {signal.Signals(interrupt).name}"
    elif relay.reader_left and status:
        cut_short = "failed after the pipe that it wrote to was closed"
    return Finished(status, relay.tail, cut_short, relay.mid_line, left_running=left_running)


def execute_unseen(
    script: str, folder: Path, environment: Mapping[str, str], seconds: float, stop: threading.Event
) -> Finished:
    """A shell command with no input and no terminal, for at most `seconds` or until `stop`."""
    deadline = time.monotonic() + seconds
    with Relay(silent=True) as relay, ExitStack() as ending:
        try:
            adopt = ending.enter_context(_guard(relay))
            child = subprocess.Popen(
                script,
                shell=True,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=relay.stdout,
                stderr=relay.stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return Finished(126, cut_short=f"could not start ({error})")
        adopt(child)
        relay.start()
        while child.returncode is None and time.monotonic() < deadline and not stop.is_set():
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL)
        timed_out = child.returncode is None
    child.wait()
    relay.finish()
    cut_short = f"timed out after {seconds:g} s and was ended" if timed_out else None
    return Finished(child.returncode, relay.tail, cut_short, timed_out=timed_out)


def exit_like(status: int) -> NoReturn:
    """End as the command ended. A shell leaves a loop only if its child died of the signal."""
    if status < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
        status = 128 - status
    sys.exit(status)


if sys.platform == "win32":

    def _run(command: Sequence[str], relay: Relay) -> tuple[int, int | None, bool]:
        import shutil

        # `which` also finds batch files such as npm.cmd. The console sends Ctrl-C to the child.
        program = shutil.which(command[0]) or command[0]
        child = subprocess.Popen([program, *command[1:]], stdout=relay.stdout, stderr=relay.stderr)
        relay.start()
        interrupt = None
        while child.returncode is None:
            try:
                child.wait()
            except KeyboardInterrupt:
                interrupt = signal.SIGINT
        return child.returncode, interrupt, False

    @contextmanager
    def _guard(relay: Relay) -> Iterator[Callable[[subprocess.Popen[bytes]], None]]:
        children: list[subprocess.Popen[bytes]] = []
        yield children.append
        for child in children:
            if child.poll() is None:
                tree = ["taskkill", "/F", "/T", "/PID", str(child.pid)]
                subprocess.run(tree, stdin=subprocess.DEVNULL, capture_output=True, check=False)

else:
    _INTERRUPTS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    _PASSED_ON = (*_INTERRUPTS, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP, signal.SIGWINCH)

    class _Job:
        """The command and whatever it starts, in a process group of their own."""

        def __init__(self, group: int, relay: Relay) -> None:
            self.group, self.relay = group, relay
            self.pid: int | None = None
            self.interrupt: int | None = None
            self._early: list[int] = []

        def started(self, pid: int) -> None:
            self.pid = pid
            for number in self._early:
                self.send(number)

        def pass_on(self, number: int, _frame: object) -> None:
            if number in _INTERRUPTS:
                self.interrupt = number
            elif number == signal.SIGWINCH:
                self.relay.copy_window_size()
            self.send(number)

        def send(self, number: int) -> None:
            if self.pid is None:
                self._early.append(number)
                return
            for group in (self.pid, self.group):
                with suppress(OSError):
                    os.killpg(group, number)

        def wait(self, pid: int) -> int:
            while True:
                _, status = os.waitpid(pid, os.WUNTRACED)
                if not os.WIFSTOPPED(status):
                    return os.waitstatus_to_exitcode(status)
                self._follow_stop(pid, os.WSTOPSIG(status))

        def _follow_stop(self, pid: int, number: int) -> None:
            """Give the command the terminal if it asks for it. On Ctrl-Z, stop along with it."""
            if number == signal.SIGSTOP:
                # Whoever sent that, such as a debugger, will also continue it.
                return
            wants_terminal = number != signal.SIGTSTP
            if not (wants_terminal and _move_terminal((os.getpgrp(),), os.getpgid(pid))):
                self.take_terminal_back()
                handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                os.kill(os.getpid(), signal.SIGTSTP)
                signal.signal(signal.SIGTSTP, handler)
                # A process with no shell above it is not stopped, and must not spin.
                time.sleep(0.05)
            self.send(signal.SIGCONT)

        def take_terminal_back(self) -> None:
            _move_terminal((self.group, self.pid), os.getpgrp())

    def _run(command: Sequence[str], relay: Relay) -> tuple[int, int | None, bool]:
        with _watcher() as watcher, ExitStack() as restore:
            job = _Job(watcher.pid, relay)
            for number in _PASSED_ON:
                # An ignored signal, as under nohup, stays ignored for the command.
                if signal.getsignal(number) != signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, job.pass_on))
            # Whatever the command starts inherits this pipe, even if it writes elsewhere.
            all_ended, inherited = os.pipe()
            restore.callback(os.close, all_ended)
            os.set_inheritable(inherited, True)
            try:
                child = _start(command, relay, job.group)
            finally:
                os.close(inherited)
            job.started(child.pid)
            # While the command holds the terminal we are in the background, yet must write to it.
            handler = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            restore.callback(signal.signal, signal.SIGTTOU, handler)
            restore.callback(job.take_terminal_back)
            _name_to(watcher, child)
            relay.start()
            child.returncode = job.wait(child.pid)
            grace = 0 if job.interrupt else _FLUSH_GRACE
            left_running = not select.select([all_ended], [], [], grace)[0] and bool(grace)
            relay.wait(0 if left_running else _POLL * 4)
            job.send(signal.SIGTERM)
            relay.wait(_TERM_GRACE)
            return child.returncode, job.interrupt, left_running

    @contextmanager
    def _guard(relay: Relay) -> Iterator[Callable[[subprocess.Popen[bytes]], None]]:
        """Gives a function that takes a child. That child's own group ends with the block."""
        with _watcher() as watcher, ExitStack() as asking:

            def adopt(child: subprocess.Popen[bytes]) -> None:
                _name_to(watcher, child)
                asking.callback(ask_to_end, child.pid)

            def ask_to_end(group: int) -> None:
                # Asked first, so that a runner can stop its containers and remove its files.
                with suppress(OSError):
                    os.killpg(group, signal.SIGTERM)
                relay.wait(_TERM_GRACE)

            yield adopt

    def _name_to(watcher: subprocess.Popen[bytes], child: subprocess.Popen[bytes]) -> None:
        assert watcher.stdin
        with suppress(OSError):
            watcher.stdin.write(b"%d\n" % child.pid)

    @contextmanager
    def _watcher() -> Iterator[subprocess.Popen[bytes]]:
        with subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        ) as watcher:
            assert watcher.stdout
            # Its first line says that a signal to the group no longer ends it.
            watcher.stdout.read(1)
            try:
                yield watcher
            finally:
                watcher.send_signal(signal.SIGCONT)

    def _start(command: Sequence[str], relay: Relay, group: int) -> subprocess.Popen[bytes]:
        def start(*words: str) -> subprocess.Popen[bytes]:
            # Our own descriptors close on exec. Those that the caller passed stay open.
            return subprocess.Popen(
                words,
                stdout=relay.stdout,
                stderr=relay.stderr,
                close_fds=False,
                process_group=group,
            )

        try:
            return start(*command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
        # A shell runs a script that has no #! line.
        return start("/bin/sh", "-c", '"$@"', "sh", *command)

    def _move_terminal(holders: Sequence[int | None], group: int) -> bool:
        """Put `group` in the foreground, if one of `holders` is there now."""
        with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            if os.tcgetpgrp(terminal.fileno()) in holders:
                os.tcsetpgrp(terminal.fileno(), group)
                return True
        return False
