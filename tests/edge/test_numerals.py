import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.numerals import decimal_marks, parse_number, parse_numbers
from firmware_bridge.errors import RowscoutError
from tests.commands import rowscout

READ = {"1,5": 1.5, " 1.212 ": 1.212, "0,125": 0.125, "1,2120": 1.212, "1,212.5": 1212.5, "1.212,5": 1212.5}
READ |= {"1\u202f212": 1212, "1'212": 1212, "1,212,000": 1212000, "\u22122": -2, "1.5E+03": 1500, ".5": 0.5}


@pytest.mark.parametrize("text", READ)
def test_a_number_with_one_meaning_is_read(text):
    assert parse_number(text, "here") == READ[text]


@pytest.mark.parametrize("text", ["1,212", "nan", "inf", "1e999", "1_0", "1,2,3", "1 2", "2²", "5%", ""])
def test_any_other_is_refused(text):
    with pytest.raises(RowscoutError, match="here: "):
        parse_number(text, "here")


def test_other_numbers_settle_the_decimal_mark():
    assert parse_number("4,250", "", decimal_marks(["4,250", "12,5", "a.jpg"])) == 4.25
    for others in (["12.5"], ["12.5", "12,5"], ["7"]):
        with pytest.raises(RowscoutError, match="ambiguous"):
            parse_number("4,250", "", decimal_marks(others))


@given(st.integers(0, 10**9), st.integers(0, 4), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans())
def test_no_way_of_writing_a_number_is_read_as_another(digits, decimals, marks, grouped):
    value = digits / 10**decimals
    text = f"{value:{',' * grouped}.{decimals}f}".translate(str.maketrans(",.", marks))
    try:
        assert parse_number(text, "", marks="") == pytest.approx(value)
    except RowscoutError as error:
        assert "ambiguous" in str(error)


@pytest.mark.parametrize(
    ("text", "rates"),
    [
        ("200,300,400", [200, 300, 400]),
        ("400, 300.5, 0", [400, 300.5, 0]),
        ("100,0,100", [100, 0, 100]),
        ("1,5;2;2,5", [1.5, 2, 2.5]),
        ("1,5 2 2,5", [1.5, 2, 2.5]),
        ("0.75,1.125", [0.75, 1.125]),
        ("1 000; 1 500", [1000, 1500]),
    ],
)
def test_a_list_is_read(text, rates):
    assert parse_numbers(text, "") == rates


@pytest.mark.parametrize(
    "text",
    ["1,000;1,500;2,000", "1,5, 2, 2,5", "1.000;1.500", "1,5,2,2,5", "800,1,200", "1 000 1 500", "500,1,000"],
)
def test_ambiguous_rates_are_refused(text):
    result = rowscout("export", "surveys", "-o", "rates.shp", "--rates", text)
    assert result.exit_code == 2 and "ambiguous" in result.stderr


def test_options_take_either_mark_and_rates_are_echoed():
    assert "1.5; 2; 2.5" in rowscout("export", "none", "-o", "rates.shp", "--rates", "1,5;2;2,5").stderr
    assert "spacing is 0.25" in rowscout("yield", "none", "--vine-spacing", "0,25").stderr
    assert "ambiguous" in rowscout("place", "none", "--distance", "1,200").stderr
    assert "not a number" in rowscout("place", "none", "--gps-lag", "nan").stderr
