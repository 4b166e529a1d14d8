"""The names by which a shelf knows its users and rankings, in memory and in its files.

Only events and the table of users hold the ids themselves. So erasing a user changes a few rows,
and need not wait for a snapshot to be written.
"""

import hashlib
from typing import Any

from kinrank.inputs.ids import Id

HIDDEN = "pseudonym"  # an erasure replaces an id in an event with {HIDDEN: its pseudonym}


class Pseudonyms:
    def __init__(self, shelf: int, remembers: bool = False) -> None:
        self._empty = hashlib.blake2b(digest_size=16, salt=shelf.to_bytes(8))
        self._remembers = remembers
        # If it remembers, the ids by pseudonym: those of the table of users, and those it hashed.
        self.stored: dict[str, Id] = {}
        self.met: dict[str, Id] = {}

    def hash(self, text: str) -> bytes:
        """A hash of fixed size, which differs between shelves and has no text to be refused."""
        state = self._empty.copy()
        state.update(text.encode(errors="surrogatepass"))
        return state.digest()

    def user(self, id: Any) -> Any:
        """A user's pseudonym, or None for an anonymous visitor."""
        if id is None or type(id) is dict:
            return id and id[HIDDEN]
        pseudonym = self.hash(str(id)).hex()
        if self._remembers:
            self.met.setdefault(pseudonym, id)
        return pseudonym

    def ranking(self, id: Any) -> str:
        return str(id[HIDDEN]) if type(id) is dict else self.hash(f"r{id}").hex()
