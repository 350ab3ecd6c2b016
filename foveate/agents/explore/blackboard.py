"""What the explorers of a team tell each other."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from foveate.core.boxes import Box
from foveate.core.detections import Detection, Fixation, merged


class Claim(NamedTuple):
    """An explorer has chosen to fixate here. It may not have arrived yet."""

    agent: int
    box: Box


class Note(NamedTuple):
    agent: int
    name: str
    value: Any


Entry = Claim | Fixation | Detection | Note


class Blackboard:
    """One explorer's copy, which holds what has reached it from the others.

    It changes only between that explorer's steps, at fixed points on the clock. So a policy may read it from its own
    thread while the others work, and real time cannot change what it sees.
    """

    def __init__(self, agent: int = 0, team: Sequence[type] = (object,), delay_ms: float | None = 0) -> None:
        self.agent, self.team = agent, team
        """This explorer's number, from 0, and the class of each member's policy."""
        self.delay_ms = delay_ms
        """How long an entry takes to reach the others. None if sharing is off."""
        self.claims: list[Claim] = []
        self.fixations: list[Fixation] = []
        self.finds: list[Detection] = []
        """The others' distinct candidates, best first."""
        self.notes: list[Note] = []
        self._posted: list[Note] = []
        self._on_the_way: deque[tuple[float, Entry]] = deque()

    def post(self, name: str, value: Any = None) -> None:
        """Tell the others. The value is not copied, so do not change it afterwards."""
        if len(self.team) > 1:
            self._posted.append(Note(self.agent, str(name), value))

    def read(self, name: str) -> list[Any]:
        """The values of the others' notes of this name, oldest first."""
        return [note.value for note in self.notes if note.name == name]

    def is_claimed(self, box: Box) -> bool:
        """Whether another explorer has aimed at about this box."""
        return any(other.holds(*box.centre) and box.holds(*other.centre) for _, other in self.claims)


class Messenger:
    """Carries entries between the copies."""

    def __init__(self, boards: Sequence[Blackboard]) -> None:
        self._boards = boards

    def send(self, sender: Blackboard, entries: Sequence[Entry], now_ms: float) -> list[Note]:
        """The notes that the sender has posted go along, and are returned."""
        notes, sender._posted = sender._posted, []
        for board in self._boards:
            if board is not sender and sender.delay_ms is not None:
                board._on_the_way.extend((now_ms + sender.delay_ms, entry) for entry in (*entries, *notes))
        return notes

    def deliver(self, board: Blackboard, now_ms: float) -> None:
        while board._on_the_way and board._on_the_way[0][0] <= now_ms:
            match entry := board._on_the_way.popleft()[1]:
                case Claim():
                    board.claims.append(entry)
                case Fixation():
                    board.fixations.append(entry)
                case Detection():
                    board.finds = merged(board.finds, entry)
                case Note():
                    board.notes.append(entry)
