"""A lesson's fields as a person reads them."""

from ldd_mcp.lessons.deliveries.summary import LessonCounts
from ldd_mcp.lessons.lesson import FIELDS, Lesson
from ldd_mcp.lessons.triggers.reading import reads
from ldd_mcp.text import Json, one_line, pluralize

_CODE = ("regex", "code")


def labelled_fields(lesson: Lesson) -> list[tuple[str, str]]:
    """Each field that was filled in, such as `("Topics", "money, price")`."""
    return [(_label(name), value) for name, value in _shown_fields(lesson)]


def as_text(lesson: Lesson, deliveries: LessonCounts | None = None) -> str:
    facts = [lesson.id, "standing" if lesson.standing else lesson.task_type, lesson.failure_mode]
    if lesson.source == "chain" or lesson.seen > 1:
        facts.append(f"seen {lesson.seen:,}")
    if lesson.confirmed or lesson.refuted:
        facts.append(f"confirmed {lesson.confirmed:,}, refuted {lesson.refuted:,}")
    if lesson.when and lesson.has_trigger:
        facts.append("proven" if lesson.proven else "unproven")
    if deliveries and deliveries.told:
        heeded = f", heeded {deliveries.mended:,} of {deliveries.flagged:,}"
        facts.append(f"told {deliveries.told:,}" + (heeded if deliveries.flagged else ""))
    if deliveries and deliveries.characters:
        facts.append(f"cost {deliveries.characters:,} characters")
    if deliveries and (judged := deliveries.upheld + deliveries.dismissed):
        facts.append(f"upheld {deliveries.upheld:,} of {judged:,}")
    facts += ["retired" if lesson.retired else None, f"({lesson.provenance()})"]
    lines = [
        "  ".join(filter(None, facts)),
        f"  {one_line(lesson.text) or '(It failed, and nobody said why.)'}",
    ]
    for name, value in _shown_fields(lesson):
        if FIELDS[name].metadata["kind"] in _CODE:
            # Spacing matters in code. Further lines are indented, so none can pass for a lesson.
            lines.append(f"  {_label(name)}: " + "\n    ".join(value.splitlines()))
        elif name != "failure_mode":
            lines.append(f"  {_label(name)}: {one_line(value)}")
    return "\n".join(lines)


def feedback_text(told: Json) -> str:
    """What `feedback.feedback` gave."""
    lines = []
    if told.get("matches"):
        lines += ["It fires today at:", *(f"  {match}" for match in told["matches"])]
    if told.get("past"):
        lines += ["In recent commits:", *(f"  {line}" for line in told["past"])]
    if "noise" in told and "would have fired" not in told.get("note", ""):
        lines.append(f"It would have fired on {told['noise']:.0%} of recent commits.")
    if similar := told.get("similar"):
        lines.append(f"It may repeat or contradict {pluralize(len(similar), 'lesson')}:")
        lines += [f"  {each['lesson_id']}  {each['lesson']}" for each in similar]
    return "\n".join(filter(None, [*lines, told.get("note")]))


def _shown_fields(lesson: Lesson) -> list[tuple[str, str]]:
    shown = lesson.filled_in() | ({"before": lesson.before} if lesson.is_requirement else {})
    if lesson.when and lesson.on == "edit":
        shown["reads"] = reads(lesson)
    return [
        (name, ", ".join(value) if isinstance(value, tuple) else value)
        for name, value in shown.items()
        if FIELDS[name].metadata["meaning"] and name != "text"
    ]


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()
