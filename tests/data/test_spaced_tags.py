"""Tags with spaces between them are told from class names of several words."""

import pytest

from tamis.data.labels.lists import detect_list_style
from tamis.errors import TamisError


def counts(cells):
    return dict.fromkeys(cells.split(","), 5)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ("lost_card,lost_card vip,refund,refund vip,refund web_form,pin web_form", False),
        ("billing vip,billing chat,login vip,login chat,refund vip", True),
        ("a,b,c,a vip,b vip,c vip,a web,b web,c web,a vip web,b vip web,c vip web", False),
    ],
)
def test_tags_are_asked_about(cells, named):
    with pytest.raises(TamisError, match='--label-separator " " for several'):
        detect_list_style(counts(cells), None, "f", tags=named)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ("good,bad,very good,very bad,quite good,quite bad", False),
        ("agree,disagree,strongly agree,strongly disagree,neither agree nor disagree", False),
        ("feature request,refund request,bug report,billing question,other", True),
        ("Billing Issue,Billing Question,Login Issue,Login Question", True),
        ("my_card > lost,my_card > late,my_loan > lost,my_loan > late", False),
    ],
)
def test_names_of_several_words_are_one_class(cells, named):
    assert detect_list_style(counts(cells), None, "f", tags=named) is None
