import signal

import pytest

from scops.base.stop import stop_on_signals


@pytest.fixture
def handle_before():
    """Sets what a signal does before scops takes it over."""
    previous = {}

    def set_handler(name, handler):
        number = getattr(signal, name, None) or pytest.skip(f"there is no {name} here")
        previous[number] = signal.signal(number, handler)
        return number

    yield set_handler
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 143)])
def test_a_signal_is_only_a_request_even_when_repeated_and_its_old_handler_returns(name, status, handle_before):
    heard = []
    number = handle_before(name, lambda number, frame: heard.append(number))
    with stop_on_signals() as stop:
        assert stop.status is None
        signal.raise_signal(number)
        signal.raise_signal(number)
        assert (stop.status, heard) == (status, [])
    signal.raise_signal(number)
    assert heard == [number]


def test_under_nohup_a_closed_terminal_does_not_stop_the_work(handle_before):
    number = handle_before("SIGHUP", signal.SIG_IGN)
    with stop_on_signals() as stop:
        signal.raise_signal(number)
    assert stop.status is None
