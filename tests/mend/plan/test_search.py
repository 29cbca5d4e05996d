from hypothesis import given
from hypothesis import strategies as st

from torchmend.mend.release_order import MAX_TRIALS, search_versions

VERSIONS = [f"0.{minor}.{patch}" for minor in range(20) for patch in (0, 1)]


def search(installed, first, last, contemporary=None):
    """The series from `first` to `last` fit."""
    tried = []

    def trial(version):
        tried.append(version)
        minor = int(version.split(".")[1])
        if first <= minor <= last:
            return "fits"
        return "same" if (minor < first) == (installed < first) else "other"

    return search_versions(VERSIONS, f"0.{installed}.1", trial, contemporary), tried


def test_a_release_that_is_too_new_gives_way_to_the_newest_that_fits():
    assert search(19, 0, 13)[0] == "0.13.1"


def test_a_release_that_is_too_old_gives_way_to_the_oldest_that_fits():
    assert search(2, 6, 11)[0] == "0.6.1"


def test_the_date_of_torch_is_the_first_guess():
    found, tried = search(15, 3, 5, contemporary="0.4.0")
    assert (found, tried[0]) == ("0.5.1", "0.4.1")


def test_nothing_is_found_where_nothing_fits():
    assert search(10, 30, 30)[0] is None


@given(st.integers(0, 19), st.integers(0, 19), st.integers(0, 6))
def test_what_is_found_fits_and_the_trials_are_few(installed, first, width):
    found, tried = search(installed, first, first + width)
    assert len(set(tried)) == len(tried) <= MAX_TRIALS
    assert found is None or first <= int(found.split(".")[1]) <= first + width
