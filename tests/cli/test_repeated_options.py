import argparse

import pytest

from tamis import TamisError
from tamis.cli.actions import NamedValues, OneValue, Switch
from tamis.cli.main import COMMANDS, command_parser


def test_no_option_of_any_command_keeps_only_its_last_value():
    commands = list(map(command_parser, COMMANDS))
    commands += [one for top in commands for one in (top.get_default("actions") or {}).values()]
    options = [action for one in commands for action in one._actions if action.option_strings]
    safe = OneValue, NamedValues, Switch, argparse._AppendAction, argparse._StoreConstAction
    assert len(options) > 500
    assert {one.dest for one in options if not isinstance(one, safe)} == {"help"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train d.csv --sheet a --sheet b", '--sheet: it takes one value, but got "a" and "b"'),
        ("train d.csv -o a.tamis --output=b.tamis", "it takes one value"),
        ("train d.csv --shuffle --no-shuffle", "only one of the two"),
        ("train d.csv --feature n=a --feature n=b", '"n" takes one value'),
        ("train d.csv --class-weight a=1 --class-weight a=2", "two weights"),
        ("explain m.tamis --field n=a --field n=b", '"n" takes one value'),
        ("feed queue p.db --top 5 --top 6", "it takes one value"),
    ],
)
def test_two_values_for_one_option_are_refused(command, arguments, cause):
    status, _, err = command(*arguments.split())
    assert status != 0 and cause in err and err.count("\n") == 1


def test_the_same_value_twice_is_one_value():
    parser = command_parser("train")
    options = parser.parse_intermixed_args(["--seed", "1", "d.csv", "--seed", "1"])
    assert vars(options) == {"seed": 1, "data": ["d.csv"]}
    with pytest.raises(TamisError):
        parser.parse_intermixed_args(["--seed", "1", "d.csv", "--seed", "2"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compare d.csv --holdout 20", '--holdout: "20" is not a number from 0.01 to 0.99'),
        ("tune d.csv --budget -1", '--budget: "-1" is not a number from 0.001'),
        ("predict m.tamis d.csv --min-confidence 80", '"80" is not a number from 0 to 1'),
        ("train d.csv --folds 1", '--folds: "1" is not a whole number from 2'),
    ],
)
def test_a_value_out_of_range_is_a_bad_command_line(command, arguments, cause):
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
