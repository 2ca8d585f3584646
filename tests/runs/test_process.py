"""`ldd-mcp run` behaves like the bare command."""

import os
import select
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pexpect
import pytest

from tests.support.client import PROGRAM, allow_interrupt, cli
from tests.support.runs import CLAIM, python, run

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def start(root, command, **more):
    return subprocess.Popen([*PROGRAM, "run", "--", *command], cwd=root, **PIPES, **more)


def test_bytes_streams_input_and_status_pass_through(root):
    data = bytes(range(256)) * 2000
    done = run(root, ["sh", "-c", "cat; printf oops >&2; exit 3"], input=data)
    assert (done.returncode, done.stdout) == (3, data)
    assert done.stderr.decode().splitlines() == ["oops", f"ldd: {done.id}: fails (exit 3)"]


def test_it_runs_in_the_callers_folder_and_environment(root):
    (root / "sub").mkdir()
    script = 'echo "${PWD##*/} $FLAVOUR $1"'
    done = run(
        root / "sub", ["sh", "-c", script, "sh", "--help"], env=os.environ | {"FLAVOUR": "x"}
    )
    assert done.stdout == b"sub x --help\n"


def test_output_arrives_while_the_command_runs(root):
    with start(root, ["sh", "-c", "echo ready; read word; echo $word"]) as child:
        assert child.stdout.readline() == b"ready\n"
        assert child.communicate(b"go\n")[0] == b"go\n"


def test_merged_streams_keep_their_order(root):
    command = [*PROGRAM, "run", "--", "sh", "-c", "for n in 1 3 5; do echo $n; echo x >&2; done"]
    output = subprocess.check_output(command, cwd=root, stderr=subprocess.STDOUT)
    assert output.split()[:6] == [b"1", b"x", b"3", b"x", b"5", b"x"]


@pytest.mark.parametrize(("mode", "status"), [(None, 127), (0o644, 126), (0o755, 7)])
def test_statuses_are_those_of_a_shell(root, mode, status):
    if mode:
        (root / "script").write_text("exit 7\n")
        (root / "script").chmod(mode)
    done = run(root, ["./script"])
    assert (done.returncode, "no verdict" in done.last_line) == (status, status != 7)


def test_it_dies_of_the_signal_that_ended_the_command(root):
    done = run(root, ["sh", "-c", "kill -SEGV $$"])
    assert (done.returncode, done.last_line) == (
        -signal.SIGSEGV,
        f"ldd: {done.id}: fails (signal 11)",
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_voids_the_verdict(root, number):
    code = f"import signal,sys,time; signal.signal({number}, lambda *_: sys.exit(0)); print(flush=True); time.sleep(60)"  # noqa: E501
    with start(
        root, python(code), preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as child:
        child.stdout.readline()
        child.send_signal(number)
        errors = child.communicate()[1].decode()
    assert child.returncode == 0
    assert f"no verdict, as it was interrupted by {number.name}" in errors


def test_a_closed_pipe_ends_the_command(root):
    with start(root, ["yes"]) as child:
        child.stdout.readline()
        child.stdout.close()
        assert b"no verdict" in child.stderr.read()
    assert child.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("ending", ["exits", "is killed"])
def test_no_child_is_left(root, ending):
    # The pipe reaches its end only once every process that inherited it has gone.
    alive, held = os.pipe()
    script = "trap '' TERM; sleep 600 & echo started; read _"
    with (
        start(root, ["sh", "-c", script], pass_fds=[held]) as child,
        os.fdopen(alive, "rb") as pipe,
    ):
        os.close(held)
        child.stdout.readline()
        assert not select.select([pipe], [], [], 0)[0]
        child.kill() if ending == "is killed" else child.communicate(b"\n")
        assert select.select([pipe], [], [], 30)[0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_output(root):
    def peak_kilobytes(size):
        script = f"head -c {size} /dev/zero; grep VmHWM /proc/$PPID/status >&2"
        command = [*PROGRAM, "run", "--", "sh", "-c", script]
        done = subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        return int(done.stderr.split()[1])

    assert peak_kilobytes(200_000_000) < peak_kilobytes(10) + 5000


def test_a_terminal_stays_a_terminal_and_can_be_read(root):
    code = "import sys; print('tty', sys.stdout.isatty()); print('got', input()); input()"
    words = [*PROGRAM[1:], "run", "--", *python(code)]
    with closing(
        pexpect.spawn(PROGRAM[0], words, cwd=root, preexec_fn=allow_interrupt)
    ) as terminal:
        terminal.expect("tty True")
        terminal.sendline("hello")
        terminal.expect("got hello")
        terminal.sendintr()
        terminal.expect("no verdict")
        terminal.expect(pexpect.EOF)
        terminal.wait()
    assert terminal.signalstatus == signal.SIGINT


@pytest.mark.parametrize("options", [[], CLAIM], ids=["plain", "claim"])
@pytest.mark.parametrize("fault", ["folder", "damage", "settings", "lock"])
def test_the_command_runs_whatever_is_wrong_with_the_store(root, workspace, fault, options):
    folder = root / ".ldd"
    if fault == "folder":
        folder.write_text("not a folder")
    else:
        folder.mkdir()
        (folder / "config.toml").write_text("[" if fault == "settings" else "lock_timeout = 0.1")
    if fault == "damage":
        (folder / "memory.db").write_text("not a database" * 100)
    with closing(sqlite3.connect(":memory:")) as db:
        if fault == "lock":
            with workspace.store.write():
                pass
            db.execute("ATTACH ? AS store", (str(workspace.store.path),))
            db.execute("BEGIN IMMEDIATE")
        done = run(root, ["sh", "-c", "echo ran; exit 4"], *options)
    assert (done.returncode, done.stdout, done.id) == (4, b"ran\n", None)
    assert "not stored" in done.last_line


def test_secrets_are_masked_in_the_store_and_not_in_the_output(root):
    key, password = "ghp_" + "a1B2" * 9, "s3cretValue99"
    done = run(root, ["sh", "-c", f"echo {key}", "--password", password])
    assert key.encode() in done.stdout
    stored = b"".join(path.read_bytes() for path in (root / ".ldd").glob("memory.db*"))
    assert key.encode() not in stored
    assert password.encode() not in stored
    assert "[masked]" in cli(root, "show", done.id).output


@pytest.mark.parametrize(
    "line", ["mysql -p~ shop", "curl -u me:~", "sshpass -p ~ ssh", "set aws_secret_access_key ~"]
)
def test_a_secret_known_by_earlier_words_is_masked(root, line):
    done = run(root, ["true", *line.replace("~", "Xk29fjq8Lm3zP").split()])
    shown = cli(root, "show", done.id).output
    assert line.replace("~", "[masked]") in shown.replace("'", "")
    assert "Xk29" not in shown


def test_a_late_writer_may_finish_and_one_that_stays_is_named(root):
    done = run(root, ["sh", "-c", "(sleep 0.5; echo late > log) >/dev/null 2>&1 &"])
    assert ((root / "log").read_text(), b"left processes" in done.stderr) == ("late\n", False)
    assert b"left processes" in run(root, ["sh", "-c", "sleep 300 &"]).stderr
