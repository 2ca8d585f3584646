from ldd_mcp.lessons.unchecked import Unchecked, describe, skipped


def test_each_cause_is_said_once_and_blocks_come_first():
    unchecked = [Unchecked("l_warn", "cut off", f"{number}.min.js") for number in range(5)]
    unchecked += [Unchecked(f"l_{n}", "unreadable", "a.bin", "it is binary", True) for n in "ab"]
    unchecked += [skipped("Line 3 is not JSON.", blocks=True), skipped("Line 4 is not JSON.")] * 2
    assert describe(unchecked) == [
        "The block l_a, l_b could not read a.bin: it is binary.",
        "A block may have gone unchecked. Line 3 is not JSON.",
        "The trigger of l_warn was cut off on 0.min.js, 1.min.js, 2.min.js and 2 more. "
        "Mend it with `ldd-mcp lessons edit l_warn`.",
        "Line 4 is not JSON.",
    ]


def test_a_files_name_cannot_add_a_line_or_an_escape_code():
    (line,) = describe([Unchecked("l_a", "cut off", "a\n\x1b[2Jb.py")])
    assert line.isprintable()
