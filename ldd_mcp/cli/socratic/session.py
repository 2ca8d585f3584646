"""One terminal session: the loop of turns, and the slash commands."""

import re
from collections.abc import Callable
from pathlib import Path

import anyio

from ldd_mcp.cli.socratic import views
from ldd_mcp.cli.socratic.terminal import Keyboard, Screen
from ldd_mcp.config import Endpoint
from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.auto.player import Interlocutor
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.dialogue.state import Dialogue, DialogueClosed
from ldd_mcp.errors import LddError
from ldd_mcp.text import one_line
from ldd_mcp.transfer import dialogue_files
from ldd_mcp.workspace import Workspace

COMMANDS = {
    "/positions": "what you hold, and what you have refined or withdrawn",
    "/contradictions": "where your positions collide",
    "/assumptions": "what your positions rest on",
    "/summary": "where the dialogue stands",
    "/save [FILE]": "write the dialogue as JSON",
    "/load FILE": "go on from a saved dialogue",
    "/export [FILE]": "write it as Markdown",
    "/retry": "ask again for a question that did not come",
    "/help": "this list",
    "/close": "leave, and stop listing the dialogue as open",
    "/quit": "leave (Ctrl-D); --resume goes on",
}
_KEYS = (
    "Enter sends, Alt-Enter starts a new line, and a paste keeps its lines. Up recalls what you "
    "typed. Ctrl-C clears the line or stops the model. Begin with // to say something that looks "
    "like a command."
)
_OFFER = "Your message is kept. Type /retry to try again, /quit to leave, or go on talking."
# A path such as /etc/hosts begins a message, not a command.
_COMMAND = re.compile(r"(/[a-zA-Z]+)(?:[ \t]+(.*))?")
_ANSWERS = {"r": "/retry", "retry": "/retry", "q": "/quit", "quit": "/quit"}
_HISTORY = 500


class TerminalSession:
    def __init__(
        self,
        workspace: Workspace,
        endpoint: Endpoint,
        context_window: int | None,
        topic: str | None,
        dialogue: Dialogue | None,
    ) -> None:
        self._workspace, self._topic = workspace, topic
        # Nothing is stored until the person speaks.
        self._id = dialogue.id if dialogue else None
        self._screen = Screen()
        self._keyboard = Keyboard(
            service.recent_messages(workspace, _HISTORY), [name.split()[0] for name in COMMANDS]
        )
        self._interlocutor = Interlocutor(
            workspace, endpoint, on_stage=self._screen.doing, context_window=context_window
        )
        self._draft = ""
        self._offered = self._leaving = self._refused = False

    def run(self) -> bool:
        """Hold the dialogue until the person leaves. False if piped input was left unanswered."""
        self._greet()
        while not self._leaving:
            self._screen.show()
            try:
                entry = self._keyboard.read(self._draft).strip()
            except (EOFError, KeyboardInterrupt):
                break
            self._draft = ""
            try:
                self._handle(entry)
            except LddError as error:
                self._screen.show(str(error), "red")
            except KeyboardInterrupt:
                self._screen.show("Stopped.", "yellow")
                self._leaving = not self._keyboard.interactive
                self._offer_retry()
        self._say_goodbye()
        return self._keyboard.interactive or not (self._offered or self._refused)

    def _greet(self) -> None:
        if self._id:
            dialogue = self._dialogue()
            views.recap(self._screen, dialogue)
            self._offer_retry()
            # An agent passes its question with the next turn, so the last one is not on record.
            if dialogue.turns and not (dialogue.turns[-1].question or self._offered):
                self._screen.show("Go on talking, or type /retry for a question.", "dim")
            return
        about = f" on {one_line(self._topic, 200)}" if self._topic else ""
        self._screen.show(f"A Socratic dialogue{about}", "bold")
        self._screen.show("Say what you believe, and why. /help lists the commands.", "dim")

    def _say_goodbye(self) -> None:
        if dialogue := self._stored():
            state = "Closed" if dialogue.closed else "Stored"
            self._screen.show(f"{state}: {views.size_summary(dialogue)}. To go on:", "dim")
            self._screen.show(f"ldd-mcp socratic --resume {dialogue.id}", indent=2)

    def _handle(self, entry: str) -> None:
        if self._offered:
            entry = _ANSWERS.get(entry.lower(), entry)
        if command := _COMMAND.fullmatch(entry):
            self._command(command[1].lower(), command[2] or "")
        elif entry:
            escaped = entry.startswith("//") and _COMMAND.fullmatch(entry[1:])
            self._say(entry[1:] if escaped else entry)

    def _command(self, name: str, rest: str) -> None:
        with_file = {"/save": self._save, "/load": self._load, "/export": self._export}
        plain: dict[str, Callable[[], None]] = {
            "/positions": lambda: views.positions(self._screen, self._dialogue()),
            "/contradictions": lambda: views.contradictions(self._screen, self._dialogue()),
            "/assumptions": lambda: views.assumptions(self._screen, self._dialogue()),
            "/summary": self._summary,
            "/retry": self._retry,
            "/help": self._help,
            "/close": self._close,
            "/quit": self._quit,
            "/exit": self._quit,
        }
        if name in with_file:
            with_file[name](_path(rest))
        elif name in plain:
            plain[name]()
        else:
            raise LddError(f"{name} is not a command. /help lists them, and /{name} says it.")

    def _say(self, message: str) -> None:
        if not self._keyboard.interactive:
            self._screen.show(message, label="You: ")
        move = {"message": message, "dialogue_id": self._id, "topic": self._topic, "mode": "auto"}
        try:
            dialogue = service.say(self._workspace, DialogueMove.parse(move))
        except LddError:
            # Back into the editor, since the store does not have it.
            self._draft, self._refused = message, True
            if self._id and self._stored() is None:
                self._id = None
            raise
        self._id = dialogue.id
        self._respond(dialogue)

    def _respond(self, before: Dialogue) -> None:
        self._offered = False
        try:
            with self._screen.waiting():
                after = anyio.run(self._interlocutor.respond, before)
        except LddError as error:
            views.changes(self._screen, before, self._dialogue())
            self._screen.show(f"No question came: {error}", "red")
            self._offer_retry()
            return
        views.changes(self._screen, before, after)
        views.question(self._screen, after.turns[-1])

    def _offer_retry(self) -> None:
        self._offered = self._dialogue().owes_question
        if self._offered:
            self._screen.show(_OFFER, "yellow")

    def _retry(self) -> None:
        dialogue = self._dialogue()
        if not dialogue.turns or dialogue.turns[-1].question:
            raise LddError("No question is missing. Go on talking.")
        self._respond(dialogue)

    def _summary(self) -> None:
        dialogue = self._require_turns("sum up")
        if not dialogue.summaries or dialogue.summaries[-1].turn < dialogue.turn:
            try:
                with self._screen.waiting():
                    dialogue = anyio.run(self._interlocutor.summarise, dialogue)
            except LddError as error:
                self._screen.show(f"Note: No new summary: {error}", "yellow", indent=2)
                self._screen.show(f"So far: {views.size_summary(dialogue)}.", indent=2)
        if dialogue.summaries:
            views.summary(self._screen, dialogue)

    def _save(self, path: Path | None) -> None:
        dialogue = self._require_turns("save")
        path = path or Path(f"{dialogue.id}.json")
        dialogue_files.save(self._workspace, dialogue.id, path)
        self._screen.show(f"Saved to {path}", indent=2)

    def _export(self, path: Path | None) -> None:
        dialogue = self._require_turns("export")
        path = path or Path(f"{dialogue.id}.md")
        dialogue_files.export(self._workspace, dialogue.id, path)
        self._screen.show(f"Exported to {path}", indent=2)

    def _load(self, path: Path | None) -> None:
        if path is None:
            raise LddError("/load needs a file, as in /load dialogue.json")
        loaded = dialogue_files.load(self._workspace, path)
        if loaded.id != self._id:
            self._say_goodbye()
        self._id = loaded.id
        self._greet()

    def _help(self) -> None:
        for name, meaning in COMMANDS.items():
            self._screen.show(f"{name:<17}{meaning}", indent=2)
        self._screen.show()
        self._screen.show(_KEYS, "dim", indent=2)

    def _close(self) -> None:
        dialogue = self._dialogue()
        if dialogue.turns and not dialogue.closed:
            service.amend(self._workspace, dialogue.id, lambda now: [DialogueClosed(now.turn)])
        self._quit()

    def _quit(self) -> None:
        self._leaving = True

    def _stored(self) -> Dialogue | None:
        """Read afresh each time, since an agent may be taking turns in the same dialogue."""
        return service.named(self._workspace, self._id) if self._id else None

    def _dialogue(self) -> Dialogue:
        return self._stored() or Dialogue("")

    def _require_turns(self, verb: str) -> Dialogue:
        dialogue = self._dialogue()
        if not dialogue.turns:
            raise LddError(f"There is nothing to {verb} yet. Say what you believe first.")
        return dialogue


def _path(text: str) -> Path | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    try:
        path = Path(text).expanduser()
        path.exists()
        path.resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise LddError(f"{one_line(text, 80)} cannot be a file's name. Choose another.") from error
    return path if text else None
