"""A candidate: text from which an agent may write a lesson."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ldd_mcp.text import Json

Kind = Literal["instruction", "ruling", "lesson", "conversation", "review"]


class Instance(NamedTuple):
    """One review comment, and the code that it was made on."""

    id: str
    comment: str
    path: str
    code: str
    """The end of a diff hunk. Its last line is the one commented on."""
    url: str


@dataclass(frozen=True)
class Candidate:
    id: str
    """`PATH#DIGEST` for a project's rule, `u_DIGEST` for the user's own words, `r_DIGEST` for a
    reviewer's, else a debate's or lesson's id."""
    kind: Kind
    source: str
    text: str
    line: int | None = None
    context: str = ""
    """The headings above a rule, or what the agent had done before a message."""
    paths: tuple[str, ...] = ()
    """The globs to which its file confines a rule."""
    scope: Literal["", "user"] = ""
    """`user` if its file holds for all of the user's projects."""
    instances: tuple[Instance, ...] = ()

    @property
    def keys(self) -> set[str]:
        """A group of comments is known by each member, since members come and go."""
        return {key_of(self.id), *(each.id for each in self.instances)}

    def as_json(self) -> Json:
        instances = [
            {name: value for name, value in each._asdict().items() if value and name != "id"}
            for each in self.instances
        ]
        fields = vars(self) | {"instances": instances}
        return {name: value for name, value in fields.items() if value}


def key_of(candidate_id: str) -> str:
    """An id less its path, so that a rule is still known when it moves to another file."""
    return candidate_id.strip().strip("[]").rpartition("#")[2]
