"""How a worker shares out its cores, its memory and its warm compute processes."""

import threading
from dataclasses import dataclass, replace

from mapledger.processes import Child
from mapledger.records import steps
from mapledger.records.backend import Backend
from mapledger.records.steps import Lease, Room


@dataclass(frozen=True)
class Slot:
    """A claimed step, and the process that is to run it."""

    slots: Slots
    lease: Lease
    child: Child

    def __enter__(self) -> Slot:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.child.kill()  # Nobody knows what it is doing now.
        self.slots.release(self)


class Slots:
    """One step a core, and one more for a short step that would otherwise wait behind long ones."""

    def __init__(self, backend: Backend, cores: int, umap_ready: threading.Event) -> None:
        self.backend, self.cores, self.count = backend, cores, cores + 1
        self.closing = threading.Event()
        """No new step is taken."""
        self.closed = threading.Event()
        """The steps in hand are to be handed back."""
        self._umap_ready = umap_ready
        self._memory = backend.settings.step_bytes
        self._busy: list[Slot] = []
        self._idle: list[Child] = []
        self._changed = threading.Condition()

    def start(self) -> None:
        self._idle.append(self._spawn())

    def claim(self) -> Slot | None:
        with self._changed:
            lease = next(filter(None, (steps.claim(self.backend, room) for room in self._rooms())), None)
            if lease is None:
                return None
            self._idle = [child for child in self._idle if child.alive]
            # The process that was used last is the warmest.
            self._busy.append(Slot(self, lease, self._idle.pop() if self._idle else self._spawn()))
            return self._busy[-1]

    def release(self, slot: Slot) -> None:
        with self._changed:
            self._busy.remove(slot)
            if slot.child.alive:
                self._idle.append(slot.child)
            self._changed.notify_all()

    def unused(self) -> int:
        """How many slots are free while a step waits that would fit."""
        with self._changed:
            waiting = any(steps.ready(self.backend, room) for room in self._rooms()[:1])
            return self.count - len(self._busy) if waiting else 0

    def threads(self) -> int:
        """What each running step may use now. A step that is left alone gets all the cores."""
        return max(1, self.cores // max(1, len(self._busy)))

    def close(self, grace: float) -> None:
        """Once `closing` is set: give the steps in hand this long to end, and then have them handed back."""
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, grace)
            self.closed.set()
            self._changed.wait_for(lambda: not self._busy, self.backend.settings.lease_seconds)
            for child in self._idle:
                child.kill()

    def _rooms(self) -> list[Room]:
        """A free core's, which any step may take, and then the one that is kept for a short step."""
        leases = [slot.lease for slot in self._busy]
        if self.closing.is_set():
            return []
        free = self._memory - sum(lease.bytes for lease in leases) if leases else None
        room = Room(long=True, umap=self._umap_ready.is_set(), bytes=self._memory, free=free)
        rooms = [room] if len(leases) < self.cores else []
        if leases and not any(lease.short for lease in leases):
            rooms.append(replace(room, long=False))
        return rooms

    def _spawn(self) -> Child:
        child = Child("mapledger_worker.compute", self.cores)
        child.pipe.send(self.backend.settings)
        return child
