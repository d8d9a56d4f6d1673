"""Text to ChatML tokens, and back."""

import json
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from skilltax.core import InputError

START, END = "<|im_start|>", "<|im_end|>"
SETTINGS = "skilltax.json"


class Chat:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # So no text can open or close a turn.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.context: int = json.loads((folder / SETTINGS).read_text())["context"]
        start, end = map(self._tokenizer.token_to_id, (START, END))
        if start is None or end is None:
            raise InputError(f"The model's tokenizer has no {START} or {END}. Use a ChatML model.")
        self.start, self.end = start, end

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int], *, markers: bool = False) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=not markers))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._tokenizer.id_to_token(i) or END for i in ids]

    def open(self, role: str, text: str = "") -> list[int]:
        return [self.start, *self.encode(f"{role}\n{text}")]

    def close(self, text: str = "") -> list[int]:
        return [*self.encode(text), self.end, *self.encode("\n")]

    def turn(self, role: str, text: str) -> list[int]:
        return self.open(role, text) + self.close()
