"""Results that wait for a quiet moment are in memory only, so they must not wait for ever."""

from edge_agent.grading.outcome import Outcome
from edge_agent.grading.product import Product, ProductSettings
from edge_agent.journal import Journal
from edge_agent.messages import Decision, Set, Trigger
from edge_agent.station.memory import Remembered
from edge_agent.station.orders import Order, Orders
from edge_agent.station.recorder import Entry, Item, Reading, Recorder

PRODUCT = Product(ProductSettings(name="mince"), [])


def entry(number, status):
    name = str(number)
    reading = Reading(PRODUCT, Outcome(status, "recheck"), unscored=status == "late")
    decision = Decision(run="r", item=name, grade="recheck", status=status, time=0, expires=1)
    return Entry(Item(name, 0, 1), reading, decision, 0, Remembered(), None, {})


def test_a_line_that_is_never_idle_still_gets_its_results_stored_in_order(tmp_path):
    with Journal(tmp_path) as journal:
        recorder = Recorder(journal, print)
        recorder.log("set", {})
        for number in range(40):
            recorder.add(entry(number, "late" if 1 <= number <= 20 else "ok"))
            if number == 20:
                journal.flush()
                assert (len(journal.events()), len(journal.results())) == (1, 1)
        journal.flush()
        assert [result.item for result in journal.results()] == [str(n) for n in range(40)]


def test_waiting_triggers_do_not_shut_out_a_change_of_lot():
    orders, change = Orders(), Set(id="s", lot="L2")
    for _ in range(500):
        orders.add(Order(Trigger(id="t")))
    assert orders.has_room_for(change)
    for _ in range(100):
        orders.add(Order(change))
    assert not orders.has_room_for(change)
