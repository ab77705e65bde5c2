import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.features import strings
from tamis.features.character_table import CharacterTable
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import hash_strings
from tamis.features.settings import FeatureSettings
from tamis.features.stop_words import english_stop_words
from tamis.features.terms import extract_char_ngrams, extract_terms
from tamis.features.tokens import format_term, tokenise

any_text = st.text(st.characters(codec="utf-8"), max_size=30)
marked_text = st.text("aeoE \u0301\u0302\u0323\u031b\u0327ệờçÅßﬁ한がｶﾞ", max_size=12)


def split(texts, keep_case=False):
    tokens = tokenise(strings.pack_documents(texts), keep_case)
    units = tokens.units.to_list()
    return [units[a:b] for a, b in zip(tokens.starts, tokens.stops, strict=True)]


def counted(ngrams):
    names = ngrams.to_strings(np.arange(ngrams.keys.size)).to_list()
    pairs = list(zip(names, ngrams.counts.tolist(), strict=True))
    return [dict(pairs[a:b]) for a, b in pairwise(ngrams.offsets)]


def terms(text, kind="text", **settings):
    (row,) = counted(extract_terms([text], kind, FeatureSettings(**{"ngrams": 1} | settings)))
    return {format_term(term) for term in row}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I can't, OK?!", "i can ' t , ok ? !"),
        ("a\r\nb\tc\0d\u00a0e\u200bf", "a b c d e f"),
        ("Straße STRASSE ΟΔΟΣ οδος", "strasse strasse οδοσ οδοσ"),
        ("ﬁne ＦＵＬＬ x² co\u00adop", "fine full x2 coop"),
        ("it’s “fine”", 'it \' s " fine "'),
        ("love❤️it😀😀", "love ❤ it 😀 😀"),
        ("मुझे हिन्दी पसंद है।", "मुझे हिन्दी पसंद है ।"),
        ("தமிழ் மொழி", "தமிழ் மொழி"),
        ("我爱iPhone手机", "我 爱 iphone 手 机"),
        ("これがペン", "こ れ が ペ ン"),
        ("ฉันรัก", "ฉั น รั ก"),
        ("한국어 문장", "한국어 문장"),
        ("half \ud83d pair", "half ? pair"),
    ],
)
def test_tokens_of_many_scripts(text, expected):
    assert " ".join(map(format_term, split([text])[0])) == expected


def test_case_can_be_kept():
    assert split(["Éa B"], keep_case=True) == [[" E\u0301a", " B"]]


@given(st.text(st.characters(codec="ascii"), max_size=40))
def test_ascii_matches_a_plain_reference(text):
    spaced = "".join(
        c if c.isalnum() else f" {c} " if c.isprintable() else " " for c in text.lower()
    )
    assert split([text]) == [[" " + word for word in spaced.split()]]


@given(marked_text | any_text, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_normal_forms_give_the_same_tokens(text, form):
    assert split([text], keep_case=True) == split(
        [unicodedata.normalize(form, text)], keep_case=True
    )


@given(st.lists(any_text, min_size=1, max_size=5))
def test_a_row_is_unaffected_by_its_neighbours_or_its_container(texts):
    assert split(texts) == [split([text])[0] for text in texts] == split(pl.Series(texts))


def test_characters_that_expand_many_times_fit():
    one = split(["\ufdfa "])[0]
    assert split(["\ufdfa " * 500 + "!" * 5000]) == [one * 500 + [" !"] * 5000]


def test_all_of_unicode_fits_the_tables():
    table = CharacterTable(keep_case=False)
    table.add_blocks(list(range(table.first_piece.size // 64)))
    assert table.first_piece.all()


@given(st.lists(st.text("ab é中", max_size=40), min_size=1, max_size=4), st.integers(1, 4))
def test_word_ngrams_match_a_counter(texts, longest):
    expected = [
        Counter(
            "".join(row[i : i + n]) for n in range(1, longest + 1) for i in range(len(row) - n + 1)
        )
        for row in split(texts)
    ]
    assert counted(extract_terms(texts, "text", FeatureSettings(ngrams=longest))) == expected


@given(st.lists(st.text("abя中", min_size=1, max_size=30), max_size=4))
def test_character_ngrams_match_a_counter(words):
    expected = [
        Counter(f" {word} "[i : i + n] for n in (2, 3, 4) for i in range(len(word) + 3 - n))
        for word in words
    ]
    packed = strings.from_list([" " + word for word in words])
    assert counted(extract_char_ngrams(packed, FeatureSettings(char_ngrams=(2, 4)))) == expected


def test_edges_mark_the_end_that_they_come_from():
    rows = counted(extract_terms(["Иванова", "", "Al"], "edges", FeatureSettings()))
    assert list(map(set, rows)) == [
        {" и", " ив", " ива", " иван", "а ", "ва ", "ова ", "нова "},
        set(),
        {" a", " al", "l ", "al "},
    ]


@given(st.lists(st.lists(st.text("ab\0", max_size=20), max_size=30), min_size=1, max_size=4))
def test_index_numbers_strings_as_a_dict_would(batches):
    index, expected = HashIndex(capacity=1), {}
    for batch in batches:
        numbers, _ = index.add(hash_strings(strings.from_list(batch)))
        assert numbers.tolist() == [expected.setdefault(text, len(expected)) for text in batch]
    assert index.find(hash_strings(strings.from_list([*expected, "c"]))).tolist() == [
        *expected.values(),
        -1,
    ]


def test_similar_strings_do_not_share_a_key():
    keys = hash_strings(
        strings.from_list([f" {n:x}{'y' * (n % 23)} {n % 7}" for n in range(300_000)])
    )
    assert np.unique(keys).size == keys.size


def test_stop_words_and_stems():
    options = {"stop_words": ("the",), "stem": "english", "ngrams": 2}
    assert terms("Cards, THE running", **options) == {"card", ",", "run", "card ,", ", run"}
    assert terms("Häuser", stem="german") == {"haus"}
    assert terms("the", **options) == set()


def test_url_terms():
    assert terms("HTTPS://me@www.News.bbc.co.uk:80/World/us-2024?x=1", "url") == {
        *("host:news.bbc.co.uk", "domain:bbc.co.uk", "domain:co.uk", "domain:uk"),
        *("path:world", "path:us", "path:2024"),
    }
    assert terms("example.org", "url") == {"host:example.org", "domain:example.org", "domain:org"}
    assert terms("", "url") == set()


def test_a_category_is_one_term():
    rows = counted(extract_terms([" Ada Lovelace", "", "NA"], "category", FeatureSettings()))
    assert rows == [{" ada lovelace": 1}, {}, {" na": 1}]


def test_custom_terms():
    functions = {
        "f": lambda text: {"long": True, "short": False, "last": text[-1], "n": 0.2, "l": ["x"]}
    }
    assert terms(
        "a! b!! c", "custom", patterns={"bang": "!", "none": "z"}, functions=functions
    ) == {*("bang", "bang>=2", "f.long", "f.last=c", "f.n>=0.0625", "f.n>=0.125", "f.l=x")}


def test_english_stop_words_are_those_that_scikit_learn_users_know():
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    assert english_stop_words() == sorted(ENGLISH_STOP_WORDS)
