"""Prints src/text/unicode_changes.h, by asking `tokenizers` and utf8proc about every character.

Usage: unicode_changes.py PATH/TO/libutf8proc.so
"""

import ctypes
import sys
from collections.abc import Callable

from tokenizers import normalizers, pre_tokenizers

Test = Callable[[str], bool]
UTF8PROC = ctypes.CDLL(sys.argv[1])
UTF8PROC.utf8proc_category_string.restype = ctypes.c_char_p
UTF8PROC.utf8proc_NFKD.restype = ctypes.c_char_p
NFKD = normalizers.NFKD().normalize_str


def category(*prefixes: str) -> Test:
    return lambda c: bool(UTF8PROC.utf8proc_category_string(ord(c)).decode().startswith(prefixes))


def utf8proc_nfkd(text: str) -> str:
    return str(UTF8PROC.utf8proc_NFKD(text.encode()).decode())


def changed_by(nfkd: Callable[[str], str]) -> Test:
    # A combining character moves when it stands between the highest class and the lowest.
    return lambda c: nfkd(f"\u0345{c}\u0334") != f"\u0345{c}\u0334"


def removed_by(normalizer: normalizers.Normalizer) -> Test:
    return lambda c: not normalizer.normalize_str(c)


def print_ranges(name: str, members: Test, outsiders: Test) -> None:
    """Prints the fewest ranges that hold all members and no outsiders."""
    ranges: list[list[int]] = []
    is_open = False
    for c in ASSIGNED:
        if members(c):
            if not is_open:
                ranges.append([ord(c), 0])
            ranges[-1][1], is_open = ord(c), True
        elif is_open and outsiders(c):
            is_open = False
    if ranges:
        items = ", ".join(f"{{0x{first:X}, 0x{last:X}}}" for first, last in ranges)
        print(f"inline constexpr CodePointRange {name}[] = {{{items}}};\n")


def print_changes(name: str, then: Test, now: Test) -> None:
    print_ranges(f"kNotYet{name}", lambda c: now(c) and not then(c), then)
    print_ranges(f"kOnce{name}", lambda c: then(c) and not now(c), lambda c: True)


ASSIGNED = [c for c in map(chr, range(0x80, 0x110000)) if not category("Cn", "Cs", "Co")(c)]
BERT = {"clean_text": False, "handle_chinese_chars": False, "lowercase": False}
split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
cleaned = removed_by(normalizers.BertNormalizer(**BERT | {"clean_text": True}))
stripped = removed_by(normalizers.BertNormalizer(**BERT, strip_accents=True))

print("""// Written by scripts/lib/unicode_changes.py.
#pragma once

// Parts of the `tokenizers` library stopped at Unicode 8 and 9, and models learned from what it
// gave them. These are the characters on which it disagrees with utf8proc's newer Unicode.
namespace ingot {

struct CodePointRange { char32_t first; char32_t last; };
""")
print_changes("Punctuation", lambda c: len(split(f"a{c}a")) == 3, category("P"))
print_changes("Control", lambda c: c != "\ufffd" and cleaned(c), category("Cc", "Cf"))
print_changes("Nonspacing", stripped, category("Mn"))
print_changes("Mark", removed_by(normalizers.StripAccents()), category("M"))
print_changes("Normalized", changed_by(NFKD), changed_by(utf8proc_nfkd))
print("}  // namespace ingot")
