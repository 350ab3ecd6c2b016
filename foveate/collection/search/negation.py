"""Reading "a street without cars" as it is meant. A text network would only see that it speaks of cars."""

import re
from collections.abc import Sequence

from foveate.core.errors import InputError
from foveate.core.model import Model
from foveate.core.results import Reading
from foveate.models.words import checked_words

MOST_KEPT_OUT = 20
"""Each costs a pass of the text network."""
_ENGLISH_NOT = (
    r"without|w/o|except(?: for)?|excluding|(?<=thing )but|(?:with|but|and|having|has|have) (?:no|not)"
    r"|(?:that |which )?(?:does|do)(?: not|n't) (?:contain|show|have|include)|(?<!do )(?<!me )not"
    r"|(?:^|(?<=,) ?)no(?! \d| \w+ signs?\b)"
)
_OTHER_NOT = r"(?-i:[Oo]hne|[Ss]ans(?! serif)|[Ss]in|[Ss]enza|[Ss]em|[Zz]onder|[Бб]ез)"
"""In capitals these are more likely to be abbreviations."""
_GOES_ON = (
    r"(?: and)? (?:in|on|at|near|under|by|beside|behind|with|but|\w+ing (?:an?|the|in|on)"
    r"|bei|im|am|auf|mit|en|con|dans|avec|на|в) "
    r"|, (?!no |not |without |.* (?:or|nor|and) )"
)
"""What ends the words to keep out, and goes on with what is wanted. A comma does, unless it is within a list."""
NEGATIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<before>.*?)(?<!\w)(?:{_ENGLISH_NOT}|{_OTHER_NOT}) (?P<out>.+?)(?P<after>(?:{_GOES_ON}).*)?",
        r"(?P<before>.*?)(?:没有|沒有|不带|不含)(?P<out>.+?)(?:的(?P<after>.*))?",
        r"(?P<before>)(?P<out>.+?)(?:[のが]い?ない|なしの?)(?P<after>.*)",
        r"(?P<before>)(?P<out>.+?) के बिना(?P<after>.*)",
        r"(?P<before>.*?)बिना (?P<out>.+?)(?: (?:के|का|की|वाला|वाली|वाले)(?P<after>(?: .*)?))?",
    )
]
"""English and the languages that put the word first as it does; then Chinese, Japanese and Hindi."""
SEPARATOR = re.compile(r"[,、]| (?:or|nor|and(?! white)|oder|und|ou|et|o|y|ni|или|и) ", re.IGNORECASE)
QUOTED = re.compile(r'["“„«][^"“”„«»]+["”“»]')
NO_SUBJECT = re.compile(
    r"(?:(?:an?|any|all|the|ein|alle|una?|une|uma|een|एक|photo(?:graph)?s?|pictures?|pics?|images?|(?:any|every|some)thing|one"
    r"|fotos?|bild(?:er)?|im[aá]gen(?:es)?|фото(?:графи[яи])?|照片|图片|相片|写真|画像|फ़?ोटो|तस्वीर(?:ें)?)(?: |$))*",
    re.IGNORECASE,
)
"""Words that ask for no photo in particular."""


def reading_of(text: object, without: object, model: Model) -> Reading:
    """Words in quotes are taken as they stand."""
    listed = [] if without is None else [without] if isinstance(without, str) else without
    if not isinstance(listed, list | tuple):
        raise InputError(f'without must be words, such as "cars", or a list of them, not {without!r}')
    wanted, kept_out = None, [checked_words(each, model) for each in listed]
    if text is not None:
        wanted, negated = _split(" ".join(checked_words(text, model).split()))
        kept_out += negated
    things = _things(kept_out)
    if len(things) > MOST_KEPT_OUT:
        raise InputError(f"at most {MOST_KEPT_OUT} things can be kept out, not {len(things)}")
    return Reading(wanted, things)


def _split(text: str) -> tuple[str | None, list[str]]:
    """What is wanted, if anything in particular is, and what is not."""
    kept_out: list[str] = []
    while True:
        masked = QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
        found = next(filter(None, (pattern.fullmatch(masked) for pattern in NEGATIONS)), None)
        if not found or not any(map(str.isalnum, text[slice(*found.span("out"))])):
            return None if kept_out and NO_SUBJECT.fullmatch(text) else text, kept_out
        before, out, after = (text[slice(*found.span(part))] for part in ("before", "out", "after"))
        # "In it" says nothing more of what is wanted.
        after = re.sub(r"^ (in|on) (it|them)\b|^ and|^,", "", after)
        kept_out.append("people" if out.lower() in ("one", "anyone", "anybody") else out)
        text = f"{before.strip(' ,')} {after.strip()}".strip(" ,.!?")


def _things(phrases: Sequence[str]) -> tuple[str, ...]:
    """ "Cars or people" is two things, and either keeps a photo out."""
    parts = (part for each in phrases for part in ([each] if QUOTED.search(each) else SEPARATOR.split(each)))
    things = (re.sub(r"^(no|any|without) ", "", part.strip(" .!?"), flags=re.IGNORECASE) for part in parts)
    return tuple(dict.fromkeys(thing for thing in things if any(map(str.isalnum, thing))))
