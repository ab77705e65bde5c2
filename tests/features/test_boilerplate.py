import random
from itertools import pairwise, product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.features.boilerplate import remove_boilerplate
from tamis.features.hashed_tokens import hash_tokens
from tamis.features.near_duplicates import find_originals, group_near_duplicates

FOOTERS = [
    "This note and its files are private, and meant for the addressee alone. If it has reached you "
    "by mistake, please tell the sender and delete it without keeping a copy.",
    "Fernhill Trading is registered in Wales under number 480213. Think before you print this.",
    "Diese Nachricht ist vertraulich. Bitte löschen Sie sie, falls sie nicht für Sie bestimmt ist.",
    "本邮件及其附件含有保密信息，仅限于发送给上面地址中列出的个人或群组。",
    "Sent from my phone",
]
GREETINGS = ["Hello team,", "Dear support desk,", "Good morning,"]
TEMPLATES = {
    "footer": lambda text, rng: f"Hello team,\n{text}\n\n{FOOTERS[0]}",
    "one line": lambda text, rng: f"Dear support desk, {text} Kind regards, Accounts, Fernhill",
    "no punctuation": lambda text, rng: f"hello dear team {text} many thanks and best wishes",
    "several": lambda text, rng: f"{rng.choice(GREETINGS)}\n{text}\n{rng.choice(FOOTERS)}",
    "minority": lambda text, rng: f"{text} {FOOTERS[0]}" if rng.random() < 0.1 else text,
    "one ending": lambda text, rng: f"{text} {rng.choice(FOOTERS[:3])} Thank you.",
    "fields": lambda text, rng: (
        f"Ticket #{rng.randrange(10**6)}\nHello team,\n{text}\nKind regards,\n"
        f"agent{rng.randrange(10**6)}\n{FOOTERS[0]}"
    ),
}


def messages(count, words=8, seed=0):
    rng = random.Random(seed)
    return [" ".join(f"w{rng.randrange(5_000)}" for _ in range(words)) for _ in range(count)]


def edited(text, rng):
    words = text.split()
    words[rng.randrange(len(words))] = f"other{rng.randrange(10**6)}"
    return " ".join(words)


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("count", [120, 3_000])
def test_the_same_duplicates_are_found_with_boilerplate_as_without(template, count):
    rng, own = random.Random(0), messages(count)
    texts = [*own, *own[:10], *(f"{text} again" for text in own[10:20])]
    wrapped = [TEMPLATES[template](text, rng) for text in texts]
    expected = [*range(count), *range(20)]
    assert group_near_duplicates(wrapped, 2).tolist() == expected
    assert find_originals(wrapped, 2, 0.7)[0].tolist() == expected


@pytest.mark.parametrize(("sharing", "others"), [(3, 0), (4, 0), (5, 5_000)])
def test_a_footer_of_a_few_rows_makes_no_duplicates(sharing, others):
    texts = [f"{text}\n{FOOTERS[0]}" for text in messages(sharing, 4)] + messages(others, seed=1)
    assert group_near_duplicates(texts, 1).tolist() == list(range(len(texts)))


@pytest.mark.parametrize("words", [1, 2])
@pytest.mark.parametrize(
    "layout",
    [
        "Hello team,\n{text}\n{footer}",
        "{text} {footer}",
        "{text}. {footer}",
        "Hello team, {text} {footer}",
        "{footer} {text}",
        "{footer} Message: {text}! Sent from my phone",
        "sent from the contact form of our web site {text}",
    ],
)
def test_a_message_of_a_word_or_two_is_no_edit(layout, words):
    own = [" ".join(one) for one in product(messages(1, 20)[0].split(), repeat=words)]
    texts = [layout.format(text=text, footer=FOOTERS[0]) for text in [*own, own[3].upper()]]
    assert find_originals(texts, 1, 0.7)[0].tolist() == [*range(len(own)), 3]


def test_among_many_long_texts_footers_neither_make_duplicates_nor_hide_them():
    long, short = messages(1_500, 400), messages(3, 4, seed=1)
    texts = [f"{text} {FOOTERS[0]}" for text in [*long, *short]]
    notices, own = messages(2, 150, seed=2), messages(20, 15, seed=3)
    texts += [f"{text} {notice}" for notice in notices for text in own]
    assert group_near_duplicates(texts, 1).tolist() == [*range(1_523), *range(1_503, 1_523)]


@pytest.mark.parametrize("template", [None, "footer"])
@pytest.mark.parametrize("others", [0, 20, 600])
def test_texts_that_repeat_hundreds_of_times_with_edits_are_found_and_kept_apart(template, others):
    rng, repeated = random.Random(0), messages(2, 30, seed=1)
    texts = [*repeated, *(edited(text, rng) for _ in range(300) for text in repeated)]
    texts += messages(others)
    texts = [TEMPLATES[template](text, rng) for text in texts] if template else texts
    assert find_originals(texts, 1, 0.7)[0].tolist() == [0, 1] * 301 + list(range(602, len(texts)))


def test_a_form_letter_with_a_number_and_a_name_is_a_repeated_text():
    texts = [f"Dear name{n} family{n}, {FOOTERS[0]} Your order is {n}." for n in range(300)]
    assert not group_near_duplicates(texts, 1).any()


@pytest.mark.parametrize("layout", ["@user{n} {text}", "{text} https://t.example/x{n}y"])
def test_a_post_with_another_user_name_or_link_is_a_repeated_text(layout):
    assert not group_near_duplicates(
        [layout.format(n=n, text=FOOTERS[0]) for n in range(50)], 1
    ).any()


def test_stock_messages_with_many_signatures_stay_apart_under_a_footer():
    stock, signatures = messages(20, 12), messages(5, 1, seed=1)
    texts = [f"{text}\n{name}\n{FOOTERS[0]}" for name in signatures for text in stock]
    assert group_near_duplicates(texts, 1).tolist() == list(range(20)) * 5


def test_rows_of_boilerplate_alone_repeat_each_other_and_nothing_else():
    texts = [FOOTERS[0], FOOTERS[0].upper(), *(f"{text} {FOOTERS[0]}" for text in messages(20))]
    assert group_near_duplicates(texts, 1).tolist() == [0, 0, *range(2, 22)]


def test_exact_duplicates_must_agree_in_their_footers_too():
    texts = [f"{text}\n{footer}" for footer in FOOTERS[:2] for text in messages(20)]
    assert tamis.prepare(texts, dedupe=True).table.height == 20
    assert tamis.prepare(texts, dedupe=True, similarity=1).table.height == 40


def test_a_split_by_time_scores_every_later_row_under_a_greeting_and_a_signature():
    texts = [TEMPLATES["footer"](text, None) for text in messages(200, 4)]
    frame = pl.DataFrame({"text": texts, "label": ["a", "b"] * 100, "day": range(200)})
    assert tamis.train(frame, time="day", preset="fast").rows == 100


_PIECES = st.sampled_from(["aa bb cc", "dd", "ee ff", "\n", ",", "7", "gg hh ii jj kk ll", "é"])


@given(st.lists(st.lists(_PIECES, max_size=12).map(" ".join), min_size=1, max_size=25))
def test_each_row_keeps_some_of_its_tokens_in_their_order(texts):
    def rows(words):
        return [words.hashes[a:b].tolist() for a, b in pairwise(words.offsets)]

    words = hash_tokens(texts, 1)
    assert [len(row) for row in rows(words)] == [len(text.split()) for text in texts]
    for before, after in zip(rows(words), rows(remove_boilerplate(words)), strict=True):
        rest = iter(before)
        assert bool(after) == bool(before) and all(token in rest for token in after)


def test_one_persons_tickets_are_no_duplicates_for_their_long_signature():
    signature = "Best wishes,\nA customer\n" + " ".join(f"title{n}" for n in range(40))
    messages = ["My card was stolen, block it now.", "Please close my account."]
    messages.append("My card was stolen, block it today.")
    texts = [f"Hello,\n{message}\n{signature}" for message in messages]
    others = [f"unrelated{n} row{n} number{n}" for n in range(20)]
    assert find_originals(texts + others, 1, 0.7)[0][:3].tolist() == [0, 1, 0]
