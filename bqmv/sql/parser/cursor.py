"""A position among the tokens of a script."""

import re
from collections.abc import Callable
from typing import TypeVar

from sqlglot.tokenizer_core import Token, TokenType

from bqmv import limits
from bqmv.errors import BigQueryError, clip
from bqmv.sql.parser.tokens import RESERVED, STRINGS, literal_value, syntax_error, tokenize

T = TypeVar("T")

_VALUES = STRINGS | {TokenType.NUMBER, TokenType.HEX_STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}


def _upper(word: str) -> str:
    """Outside ASCII, the upper case of a name could be a keyword."""
    return word.upper() if word.isascii() else word


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        end = Token(TokenType.SEMICOLON, "", start=len(text), end=len(text))
        self.tokens = [*tokenize(text), *[end] * 8]
        # What the grammar matches: keywords in upper case and punctuation. Literals and quoted names match nothing.
        self.words = ["" if token.token_type in _VALUES else _upper(token.text) for token in self.tokens]
        self.index = 0
        self.depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    @property
    def word(self) -> str:
        return self.words[self.index]

    @property
    def at(self) -> int:
        return self.tokens[self.index].start

    @property
    def done(self) -> bool:
        return self.at == len(self.text)

    @property
    def adjacent(self) -> bool:
        """Whether nothing lies between this token and the one before."""
        return not self.done and self.tokens[self.index - 1].end + 1 == self.at

    def advance(self) -> Token:
        if self.done:
            raise self.unexpected()
        self.index += 1
        return self.tokens[self.index - 1]

    def sees(self, *words: str) -> bool:
        return self.words[self.index] == words[0] and tuple(self.words[self.index : self.index + len(words)]) == words

    def take(self, *words: str) -> bool:
        found = self.sees(*words)
        self.index += found and len(words)
        return found

    def take_one(self, *phrases: str) -> str | None:
        return next((phrase for phrase in phrases if self.take(*phrase.split())), None)

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.take(word):
                raise self.unexpected(f"keyword {word}" if word[0].isalpha() else f'"{word}"')

    def expect_one(self, *phrases: str) -> str:
        if found := self.take_one(*phrases):
            return found
        raise self.unexpected(" or ".join(phrases))

    def since(self, start: int) -> str:
        """The text from an offset to the end of the last token taken."""
        return self.text[start : self.tokens[self.index - 1].end + 1]

    def unexpected(self, wanted: str = "") -> BigQueryError:
        source = clip(self.text[self.at : self.token.end + 1], 40)
        if self.done:
            got = "end of script"
        elif self.word in RESERVED:
            got = f"keyword {self.word}"
        elif self.token.token_type in STRINGS:
            got = f"string literal {source}"
        else:
            got = f'identifier "{source}"' if self.sees_name() else f'"{source}"'
        return syntax_error(f"Expected {wanted} but got {got}" if wanted else f"Unexpected {got}", self.at)

    def sees_name(self) -> bool:
        kind = self.token.token_type
        return kind == TokenType.IDENTIFIER or (kind == TokenType.VAR and self.word not in RESERVED)

    def name(self, *, reserved_too: bool = False) -> str:
        token = self.token
        if not self.sees_name() and not (reserved_too and token.token_type == TokenType.VAR):
            raise self.unexpected()
        if token.token_type == TokenType.VAR and (odd := re.search(r"\W", token.text, re.ASCII)):
            message = f'Illegal input character "{odd[0]}"; put such a name in backticks'
            raise syntax_error(message, self.at + odd.start())
        if token.token_type == TokenType.IDENTIFIER and (not token.text or self.text[self.at] != "`"):
            raise syntax_error("Invalid identifier", self.at)
        self.advance()
        if token.token_type == TokenType.VAR:
            return token.text
        return str(literal_value(self.since(token.start), token.start))

    def names(self) -> tuple[str, ...]:
        """`(a, b, c)`."""
        return self.wrapped(lambda: self.listed(self.name))

    def string(self) -> str | bytes:
        if self.token.token_type not in STRINGS:
            raise self.unexpected("a string literal")
        start = self.advance().start
        return literal_value(self.since(start), start)

    def listed(self, item: Callable[[], T], *, may_end_at: tuple[str, ...] = ()) -> tuple[T, ...]:
        """One or more items with commas between. A trailing comma is allowed before a word in `may_end_at`."""
        items = [item()]
        while self.take(",") and not (may_end_at and (self.word in may_end_at or self.done)):
            items.append(item())
        return tuple(items)

    def wrapped(self, inner: Callable[[], T]) -> T:
        self.expect("(")
        result = inner()
        self.expect(")")
        return result

    def enclosed(self, item: Callable[[], T], close: str = ")") -> tuple[T, ...]:
        """Zero or more items, and the closing bracket."""
        items = () if self.word == close else self.listed(item)
        self.expect(close)
        return items

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise BigQueryError(f"The statement is nested more than {limits.NESTING} levels deep").at(self.at)

    def whole(self, production: Callable[[], T]) -> T:
        result = production()
        if not self.done:
            raise self.unexpected("end of input")
        return result
