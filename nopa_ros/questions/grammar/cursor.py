"""A place in a sentence's tokens, and the words that were passed over on the way to it."""

from nopa_ros.questions.grammar.tokens import Token

END = Token("end", "", "")


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at = tokens, 0
        self.skipped: list[str] = []

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._at + ahead] if 0 <= self._at + ahead < len(self._tokens) else END

    def _sees(self, *roles: str, ahead: int = 0) -> bool:
        return self._peek(ahead).role in roles

    def _next(self) -> Token:
        self._at += 1
        return self._peek(-1)

    def _take(self, *roles: str) -> Token | None:
        return self._next() if self._sees(*roles) else None

    def _take_all(self, *roles: str) -> list[Token]:
        return list(iter(lambda: self._take(*roles), None))

    def _skip(self) -> None:
        if (token := self._next()).role != ",":
            self.skipped += token.words.split()

    def _mark(self) -> tuple[int, int]:
        return self._at, len(self.skipped)

    def _go_back(self, mark: tuple[int, int]) -> None:
        self._at = mark[0]
        del self.skipped[mark[1] :]
