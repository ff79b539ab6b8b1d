"""Passages and questions of real English words, so that a model's tokenizer cuts them as it would cut prose."""

import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

WORDS_TEXT = """the the the the a a of of and and to in for with from that is was are by on as it their each
harbour ferry crew passengers morning evening winter summer route ticket cabin deck engine weather island coast river
bridge timetable cargo office captain journey insurance refund luggage bicycle lifejacket inspection maintenance
carries leaves reaches crosses follows serves checks repairs loads waits returns opens closes brings keeps requires
early late quiet busy narrow northern southern regular longer smaller usually often slowly again together seasonal"""
WORDS = WORDS_TEXT.split()
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


@dataclass(frozen=True)
class Passage:
    id: str
    title: str
    text: str

    def as_embedded(self) -> str:
        return f"{self.title}\n{self.text}"


def made_up_word(number: int) -> str:
    """A different word for each number. No stemmer shortens it."""
    word, rest = "", number + len(SYLLABLES)
    while rest:
        rest, digit = divmod(rest, len(SYLLABLES))
        word += SYLLABLES[digit]
    return word + "k"


def passages(count: int, first: int = 0) -> list[Passage]:
    """Each is about a ferry of its own, and has about 30 to 180 words."""
    made = []
    for number in range(first, first + count):
        chance, name = random.Random(number), made_up_word(number).capitalize()
        sentences = [" ".join(chance.choices(WORDS, k=chance.randint(8, 16))) for _ in range(chance.randint(2, 14))]
        text = " ".join([f"The {name} ferry docks at pier {number}.", *(f"{s.capitalize()}." for s in sentences)])
        made.append(Passage(str(number), name, text))
    return made


def question(number: int) -> str:
    chance = random.Random(-number - 1)
    return f"Which {' '.join(chance.choices(WORDS, k=chance.randint(4, 12)))} {made_up_word(number)}?"


def write_corpus(file: Path, corpus: Iterable[Passage]) -> None:
    """Writes a BEIR corpus. It appears whole, since the folder may be watched."""
    file.parent.mkdir(parents=True, exist_ok=True)
    hidden = file.with_name(f".{file.name}")
    with hidden.open("w") as output:
        for passage in corpus:
            print(json.dumps({"_id": passage.id, "title": passage.title, "text": passage.text}), file=output)
    hidden.rename(file)
