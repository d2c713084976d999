"""Makes `dialogue/weights/lexicon.npz`. It needs `pip install faker mimesis pyspellchecker`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module, resources
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from spellchecker import SpellChecker  # pyright: ignore[reportMissingImports]

from onscreen.dialogue.lexicon import TABLE, WordKind, unaccented, word_hash

LANGUAGES = "en de fr es it pt nl"
MULTILINGUAL, GERMAN = "google-bert/bert-base-multilingual-cased", "google-bert/bert-base-german-cased"
RARER = "FacebookAI/xlm-roberta-base"
FREQUENCIES = {WordKind.PLAIN: 2e-6, WordKind.COMMON: 5e-5, WordKind.GRAMMAR: 1e-3}
FAKER = {
    WordKind.GIVEN: ("person", r"first_(romanized_)?names.*"),
    WordKind.SURNAME: ("person", r"(\w+_)?last_(romanized_)?names.*"),
    WordKind.PLACE: ("address", r"cities|city_names|countries|states|provinces|regions|counties"),
    WordKind.OCCUPATION: ("job", r"jobs.*"),
}
MIMESIS = {
    WordKind.GIVEN: ("person", ["names"]),
    WordKind.SURNAME: ("person", ["surnames"]),
    WordKind.PLACE: ("address", ["city", "country", "state", "continent"]),
    WordKind.OCCUPATION: ("person", ["occupation"]),
}


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):  # Either words with their weights, or groups of words.
        for key, each in value.items():
            yield from strings(key if isinstance(each, int | float) else each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from strings(each)


def listed(kind: WordKind) -> Iterator[str]:
    provider, pattern = FAKER[kind]
    package = import_module(f"faker.providers.{provider}")
    for locale in iter_modules(package.__path__):
        fields = vars(import_module(f"{package.__name__}.{locale.name}").Provider)
        yield from strings([value for name, value in fields.items() if re.fullmatch(pattern, name)])
    file, keys = MIMESIS[kind]
    for folder in (resources.files("mimesis") / "datasets").iterdir():
        if (folder / f"{file}.json").is_file():
            fields = json.loads((folder / f"{file}.json").read_bytes())
            yield from strings([fields.get(key) for key in keys])


def vocabulary(model: str) -> list[str]:
    """The pieces of a language model that are words, or begin them."""
    if model == RARER:
        pieces = json.loads(Path(hf_hub_download(model, "tokenizer.json")).read_bytes())["model"]["vocab"]
        words = [piece[1:] for piece, _ in pieces if piece.startswith("▁")]
    else:
        words = Path(hf_hub_download(model, "vocab.txt")).read_text(encoding="utf-8").split()
    return [word for word in words if word.isalpha() and len(word) > 3]


def plain_words() -> Iterator[tuple[str, WordKind]]:
    """The commonest words of a hundred languages. Names have a capital there, but so have German nouns."""
    yield from ((w, WordKind.PLAIN | WordKind.COMMON) for w in vocabulary(MULTILINGUAL) if w.islower())
    yield from ((word, WordKind.PLAIN) for word in vocabulary(GERMAN))
    yield from ((word, WordKind.PLAIN) for word in vocabulary(RARER) if word.islower() and word < "ɐ")


def main() -> None:
    kinds: defaultdict[int, int] = defaultdict(int)
    for kind in FAKER:
        for entry in listed(kind):
            for word in entry.split("/"):
                if len(unaccented(word)) > 1 or not word.isascii():
                    kinds[word_hash(word)] |= kind
    for language in LANGUAGES.split():
        counts = SpellChecker(language=language).word_frequency
        for word, count in counts.items():
            frequency = count / counts.total_words
            if word.isalpha() and frequency >= FREQUENCIES[WordKind.PLAIN]:
                kinds[word_hash(word)] |= sum(k for k, least in FREQUENCIES.items() if frequency >= least)
    for word, kind in plain_words():
        kinds[word_hash(word)] |= kind
    hashes = sorted(kinds)
    steps = np.diff(hashes, prepend=0).astype(np.uint32)  # These pack smaller than the hashes.
    np.savez_compressed(TABLE, steps=steps, kinds=np.array([kinds[each] for each in hashes], np.uint8))


if __name__ == "__main__":
    main()
