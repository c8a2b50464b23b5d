from types import SimpleNamespace

from o3plot._utils.caching import memoize


@memoize
def make_record(owner, first=(), second=()):
    return [first, second]


def test_falsy_arguments_are_part_of_the_key():
    owner = SimpleNamespace(memo={})
    for arguments in [(0, 1), (1, 0), (None, 1), ((), ""), ("", ())]:
        assert make_record(owner, *arguments) == list(arguments)


def test_defaults_and_keywords_share_the_entry_of_positional_arguments():
    owner = SimpleNamespace(memo={})
    assert make_record(owner) is make_record(owner, ()) is make_record(owner, second=())
