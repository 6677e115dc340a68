"""Writes users' text into GoogleSQL so that it stays text."""

import re

from bqmv.sql.parser.tokens import RESERVED


def _enclosed(text: str, quote: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return "\\" + found[0] if found[0] in (quote, "\\") else f"\\x{ord(found[0]):02x}"

    return quote + re.sub(rf"[{quote}\\\x00-\x1f\x7f]", escape, text) + quote


def string_literal(text: str) -> str:
    return _enclosed(text, "'")


def backticked(name: str) -> str:
    return _enclosed(name, "`")


def identifier(name: str) -> str:
    """In backticks only if it needs them."""
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.upper() not in RESERVED
    return name if plain else backticked(name)
