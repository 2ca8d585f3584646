import random
import shutil
import subprocess

import pytest

from ldd_mcp.shell import MAX_LINE, parse


def said(line):
    return [" ".join(command.words) for command in parse(line).commands]


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("cd api && pip install rich", ["cd api", "pip install rich"]),
        ("npm\\\n  install zod", ["npm install zod"]),
        ("np\\\nm i", ["npm i"]),
        ("A=1 sudo -u bob env -u X B=2 timeout -k 1 5 nice -n 3 make x", ["make x"]),
        ("git -C api -c a.b=c --no-pager push --force", ["git push --force"]),
        ("git push > /dev/null --force", ["git push --force"]),
        ('P="npm install"; F=zod; $P "$F" ${F}x $OTHER', ["npm install zod zodx $OTHER"]),
        ("bash -lc 'cd ui && npm i'; eval 'a b'", ["cd ui", "npm i", "a b"]),
        ("bash <<'E' | tail\nnpm i\nE", ["npm i", "tail"]),
        ("cat > f <<E && git add f || x\nnpm i\nE\nls", ["cat", "git add f", "x", "ls"]),
        ("cat <<'E' > f\nE\nls", ["cat", "ls"]),
        ('echo "é $(a b)\n\\"c" # d', ["a b", 'echo é $(a b)\n"c']),
        ("for f in $(ls); do x $f; done", ["ls", "x $f"]),
        ("if a; then b; elif c; then d; else e; fi", list("abcde")),
        ("case $x in a) b;; *) c;; esac; f() { d; }", list("bcd")),
        ("ls | xargs -n 1 rm; command -v npm", ["ls", "rm", "command -v npm"]),
        ("a | b | c\nd 2>&1 | e\nf", list("abcdef")),
        ("é 2>&1 | b | c\nd x && e > f", ["é", "b", "c", "d x", "e"]),
        ("a | b | c\n\n# note\nd | e | f > g", list("abcdef")),
        ("git commit -m '' -n", ["git commit -m  -n"]),
        (
            r"find -ok a {} \; -exec b + {} + -print",
            ["a {}", "b + {}", "find -ok a {} ; -exec b + {} + -print"],
        ),
        ("flock -w 5 lock ionice -c 3 make", ["make"]),
        ("git -c alias.c='commit -a' -c alias.CM='c -m' cm 'a b'", ["git commit -a -m a b"]),
        ("git -c alias.up='!git fetch && make' up -k", ["git fetch", "make -k"]),
        ("git -c alias.push=status push", ["git push"]),
        ("git -c alias.a=b -c alias.b=a a", ["git b"]),
        ("cd - 2>/dev/null; a -f - <<E\nx\nE", ["cd -", "a -f -"]),
        ("exit ²", ["exit ²"]),
        ("", []),
    ],
)
def test_commands(line, commands):
    assert said(line) == commands
    assert parse(line).parsed


@pytest.mark.parametrize("line", ['a "open', "(a && b", "a &&", "x" * (MAX_LINE + 1), "(" * 3000])
def test_a_line_that_cannot_be_parsed_says_so(line):
    assert not parse(line).parsed
    assert not parse(line).passed_if_zero


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("cd a && cd b/../c; x", "sub/a/c"),
        ("(cd a; y); cd b | z; x", "sub"),
        ("pushd a; popd; x", "sub"),
        ("D=a; cd $D && git -C b status", "sub/a/b"),
        ("cd a; sh -c 'cd ..; env -C b x'", "sub/b"),
        ('cd "$(git rev-parse --show-toplevel)/a" && x', "a"),
        ("cd $(mktemp -d) && x", None),
        ("cd - && x", None),
    ],
)
def test_folder(tmp_path, line, folder):
    (tmp_path / ".git/objects").mkdir(parents=True)
    # A client's sandbox leaves these.
    (tmp_path / "sub/.git").mkdir(parents=True)
    assert parse(line).commands[-1].folder_from(tmp_path / "sub") == (folder and tmp_path / folder)


def test_what_surrounds_a_command():
    a, b, c, d, e = parse("export K=v; a && X=1 b > log 2>&1 | c || ! d; e &").commands[1:]
    assert [each.joined_by for each in (a, b, c, d, e)] == [";", "&&", "|", "||", ";"]
    assert (a.writes, b.writes, b.environment) == ([], ["log"], {"K": "v", "X": "1"})
    assert (b.piped, c.piped, d.negated, d.background, e.background) == (1, 0, 1, 0, 1)
    assert [each.writes for each in parse("a && b > f; > g").commands] == [[], ["f"], ["g"]]


@pytest.mark.parametrize(
    ("line", "gates"),
    [
        ("check && commit", True),
        ("check > log 2>&1 && add && commit", True),
        ("(cd a && check) && commit", True),
        ("check || exit 1; commit", True),
        ("check || { echo no; exit 1; }\ncommit", True),
        ("set -e; check; commit", True),
        ("set -euo pipefail; check | tail; commit", True),
        ("if check; then commit; fi", True),
        ("check | tail && commit", False),
        ("check; commit", False),
        ("check || true && commit", False),
        ("! check && commit", False),
        ("set -e; check && x; commit", False),
        ("if check; then x; else commit; fi", False),
    ],
)
def test_whether_a_check_gates_a_later_command(line, gates):
    commands = {command.program: command for command in parse(line).commands}
    assert (commands["check"].index in commands["commit"].after_passing) == gates


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_agrees_with_what_is_said_to_have_passed():
    rng = random.Random(7)

    def some(depth, names):
        if depth == 0 or rng.random() < 0.2:
            if rng.random() < 0.15:
                return rng.choice(["exit 1", "exit 0", "exit", "false", "true"])
            return f"t {next(names)} {rng.choice('001')}"
        left, right = some(depth - 1, names), some(depth - 1, names)
        shapes = ["A && B", "A || B", "A; B", "A\nB", "A | B", "( A ) && B", "{ A; } || B"]
        shapes += ["if A; then B; fi", "{ A; } | B", "( A ); B"]
        return rng.choice(shapes).replace("A", left).replace("B", right)

    claims = 0
    for _ in range(80):
        options = rng.choice(["", "", "set -e; ", "set -o pipefail; ", "set -eo pipefail; "])
        line = options + some(3, iter(range(99)))
        script = 't() { echo "$1" >&2; return "$2"; }\n' + line
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)
        ran, read = done.stderr.split(), parse(line)
        sure = set(read.passed_if_zero if done.returncode == 0 else ())
        for command in read.commands:
            if command.program == "t" and command.words[1] in ran:
                sure |= command.after_passing
        for words in (read.commands[index].words for index in sure):
            if words[0] == "t":
                claims += 1
                assert words[1] in ran, line
                assert words[2] == "0", line
    assert claims > 20


def test_a_dash_before_a_redirection_is_read_as_it_was_typed():
    first, second = parse("echo 'é - << b' \"c - 1>0\"; python - <<E\nn - 1>0\nE").commands
    assert first.words == ["echo", "é - << b", "c - 1>0"]
    assert (second.words, second.source, second.stdin) == (["python", "-"], "python -", "n - 1>0\n")
