import numpy as np
import pytest

from rlhp.media import axes

SECONDS = {"s": 1, "min": 60, "h": 3600, "days": 86400}


def number(text):
    return float(text.replace(",", ""))


def test_ticks_are_told_apart_and_say_where_they_are():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        width = 10 ** rng.uniform(-12, 12)
        low = width * rng.choice([-1, 0, 1]) * 10 ** rng.uniform(-2, 6)
        axis = axes.of_numbers(low, low + width)
        places, texts = zip(*axis.ticks)
        assert 2 <= len(set(texts)) == len(texts) <= 5, axis
        np.testing.assert_allclose([*map(number, texts)], places, rtol=0, atol=width / 1000)
        assert axis.low <= min(*places, low) and max(*places, low + width) <= axis.high


def test_time_ticks_say_when_they_are():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        steps, seconds = int(10 ** rng.uniform(0, 3)), rng.choice([0, 0.008, 0.05, 7, 900, 86400])
        axis = axes.of_time(steps, seconds or None)
        places, texts = zip(*axis.ticks)
        said = np.array([number(text.split()[0]) for text in texts])
        unit = SECONDS[axis.unit] / seconds if seconds else 1
        np.testing.assert_allclose(said * unit, places)
        assert 2 <= len(places) <= 5 and (seconds or not (said % 1).any()), axis


def test_pressure_and_a_day_read_as_people_write_them():
    assert [text for _, text in axes.of_numbers(101300, 101340).ticks] == [
        "101,300",
        "101,320",
        "101,340",
    ]
    assert axes.of_time(96, 900).ticks == [(0, "0"), (48, "12"), (96, "24 h")]
    assert axes.of_numbers(21.5, 21.5).ticks == [(21.5, "21.5")]


@pytest.mark.parametrize(
    "values, texts",
    [
        ([9.3141, 3.9402], ["9.31", "3.94"]),
        ([1, 19], ["1", "19"]),
        ([1234.2, 1234.4], ["1,234.2", "1,234.4"]),
        ([0.1 + 0.2, 0.3], ["0.300", "0.300"]),
        ([-1e-9, 5.5], ["0", "5.50"]),
        ([2.5e9, 1e9], ["2.50e+09", "1.00e+09"]),
    ],
)
def test_totals_have_the_digits_that_tell_them_apart(values, texts):
    assert axes.told_apart(values) == texts
