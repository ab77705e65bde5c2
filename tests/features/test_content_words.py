import pytest

from tamis.features.content_words import has_content, infer_stop_words


@pytest.mark.parametrize("term", [",", "? !", "$", "。", "the", "Of The", ". it", "don ' t"])
def test_punctuation_and_stop_words_have_no_content(term):
    assert not has_content(term, infer_stop_words([]))


@pytest.mark.parametrize("term", ["refund", "the bill", "fire", "top up", "2024", "😂", "游"])
def test_subjects_numbers_and_emoji_have_content(term):
    assert has_content(term, infer_stop_words([]))


@pytest.mark.parametrize(
    ("words", "stop_word"),
    [
        ("de la le et les des carte en un du", "avec"),
        ("и в не на что карта с по", "это"),
        ("的 了 是 在 我 卡 和", "们"),
    ],
)
def test_the_commonest_words_tell_the_language(words, stop_word):
    assert stop_word in infer_stop_words(words.split())
    assert stop_word not in infer_stop_words(["the", "of", "and", "card"])
