"""What a station must survive. Each fault asserts what must hold, and returns what it measured.

The tests run them small, and `benchmarks.survival` at full size.
"""

import itertools
import random
import resource
import time
from contextlib import closing, contextmanager

import psutil

from tests.broker import Broker, wait_until
from tests.lane import ASSAYLINE, Lane
from tests.relay import Relay

ALLOW = "topic readwrite assayline/#\n"
DENY_RESULTS = "topic read assayline/#\n" + "".join(
    f"topic write assayline/line1/{topic}\n" for topic in ("decision", "status", "alarm", "claim")
)


def all_arrive(heard, count, timeout=60):
    """The results without repeats, which must be 1 to `count`, first heard in that order."""

    def last_is_in():
        latest = (m for m in reversed(heard.heard[-50:]) if m.topic.endswith("/result"))
        return any(message.json["seq"] == count for message in latest)

    wait_until(last_is_in, f"result {count}", timeout)
    results = list({result["id"]: result for result in heard.payloads("/result")}.values())
    assert [result["seq"] for result in results] == list(range(1, count + 1))
    return results


def alarms(heard):
    return {alarm["name"] for alarm in heard.payloads("/status")[-1].get("alarms", [])}


def broker_absent_at_start(folder, count):
    """Also the long outage: memory is read while the backlog builds, and after it has drained."""
    with (
        Broker("max_queued_messages 0") as broker,
        closing(broker.subscribe()) as heard,
        Lane(folder, (relay := Relay(broker.port)).url, "results_per_second = 10000") as lane,
    ):
        stored = lane.start().wait_reading()
        process, memory = psutil.Process(lane.process.pid), []
        for _ in range(count // 500):
            lane.feed(range(500))
            stored += 500
            lane.wait(lambda wanted=stored: lane.stored_count() == wanted, "results to be stored")
            memory.append(process.memory_info().rss / 1e6)
        with relay:
            all_arrive(heard, stored, timeout=600)
            memory.append(process.memory_info().rss / 1e6)
            lane.feed([1])
            all_arrive(heard, stored + 1)
        assert [decision["item"] for decision in heard.payloads("/decision")] == [str(stored + 1)]
    early, peak = memory[len(memory) // 10], max(memory)
    assert peak < 100
    assert peak - early < 10
    return f"{stored} arrived in order; memory {early:.0f} MB early on, {peak:.0f} MB at most"


def broker_restarted(folder, restarts):
    with Broker("persistence true") as broker, Lane(folder, broker.url) as lane:
        heard = broker.subscribe(session="witness")
        lane.start().wait_ready(heard)
        unheard = set()
        for turn in range(restarts):
            lane.feed(range(50))
            broker.stop()
            lane.wait(lambda wanted=100 * turn + 50: lane.stored_count() == wanted, "results")
            lane.feed(range(50))
            lane.wait(lambda wanted=100 * turn + 100: lane.stored_count() == wanted, "results")
            unheard |= {str(100 * turn + item) for item in range(51, 101)}
            broker.start()
            all_arrive(heard, 100 * turn + 100)
        decided = [decision["item"] for decision in heard.payloads("/decision")]
    assert len(decided) == len(set(decided))
    assert not unheard & set(decided)
    return f"{100 * restarts} arrived in order over {restarts} restarts; no decision replayed"


@contextmanager
def cut_off(folder, keepalive_s):
    """30 items pass while nothing gets through, and nothing is closed either."""
    with (
        Broker() as broker,
        Relay(broker.port) as relay,
        Lane(folder, relay.url, f"keepalive_s = {keepalive_s}") as lane,
    ):
        heard = broker.subscribe()
        lane.start().wait_ready(heard)
        relay.cut()
        lane.feed(range(30))
        lane.wait(lambda: lane.stored_count() == 30, "results to be stored")
        yield lane, relay, heard
        all_arrive(heard, 30)


def broker_cut_off_briefly(folder):
    """The connection outlives the cut, so what was caught in it comes out when it heals."""
    with cut_off(folder, keepalive_s=60) as (lane, relay, heard):
        time.sleep(max(lane.stored()[-1]["expires"] / 1000 - time.time(), 0) + 0.01)
        healed_ms = time.time() * 1000
        relay.heal()
        caught = heard.wait("/decision", 30)
    assert [decision["item"] for decision in caught] == [str(item) for item in range(1, 31)]
    assert all(decision["expires"] < healed_ms for decision in caught)
    return "30 arrived in order; the 30 decisions caught in the cut came marked as expired"


def broker_cut_off_for_long(folder, keepalive_s):
    """The station has to notice by itself. What was caught in the dead connection is lost."""
    with cut_off(folder, keepalive_s) as (lane, relay, heard):
        started = time.monotonic()
        lane.wait(lambda: "was lost" in lane.log, "the station to notice")
        noticed_s = time.monotonic() - started
        relay.stop()
        relay.start()
        heard.wait_for("/status", lambda status: status["state"] == "offline")
        lane.wait(lambda: heard.payloads("/status")[-1]["state"] == "ready", "ready again")
    assert heard.on("/decision") == []
    return f"noticed after {noticed_s:.0f} s; 30 arrived in order; no decision replayed"


def terminated(folder, times):
    with Broker() as broker, Lane(folder, broker.url) as lane:
        heard = broker.subscribe()
        for turn in range(times):
            lane.start().wait_ready(heard)
            lane.feed(range(100))
            heard.wait("/decision", 100 * turn + 100)
            assert lane.stop() == 0, lane.log
            all_arrive(heard, 100 * turn + 100)
            wait_until(lambda: heard.payloads("/status")[-1]["state"] == "offline", "offline")
        assert len(heard.on("/result")) == 100 * times
        assert broker.subscribe().wait("/status")[0]["state"] == "offline"
    return f"{100 * times} arrived once each over {times} stops; offline retained"


def killed(folder, times):
    """Returns the figures, and the age in ms of the oldest decision that a kill left unstored."""
    moments, oldest_ms, killed_at = random.Random(7), 0.0, {}
    with Broker() as broker, Lane(folder, broker.url) as lane:
        heard = broker.subscribe()
        for _ in range(times):
            run = lane.start().wait_ready(heard)["run"]
            for number in range(moments.randint(1, 40)):
                lane.feed([number])
                time.sleep(moments.uniform(0, 0.01))
            killed_at[run] = time.time() * 1000
            lane.kill()
            assert lane.query("PRAGMA integrity_check") == [("ok",)]
        lane.start().wait_ready(heard)
        lane.feed([1])
        lane.wait(lambda: any(r["run"] not in killed_at for r in lane.stored()), "a last result")
        stored = lane.stored()
        assert all_arrive(heard, len(stored)) == stored
        assert all(result == stored[result["seq"] - 1] for result in heard.payloads("/result"))
        assert not list(lane.state.glob("*damaged*"))
    for _, results in itertools.groupby(stored, lambda result: result["run"]):
        items = [int(result["item"]) for result in results]
        assert items == list(range(1, len(items) + 1))  # so only a run's very end can be missing
    kept = {(result["run"], result["item"]) for result in stored}
    for decision in heard.payloads("/decision"):
        if (decision["run"], decision["item"]) not in kept:
            oldest_ms = max(oldest_ms, killed_at[decision["run"]] - decision["time"])
    return f"{len(stored)} stored and published over {times} kills; no id reused", oldest_ms


def publish_denied(folder, count, protocol="auto"):
    speaking = f'protocol = "{protocol}"'
    with Broker(acl=DENY_RESULTS) as broker, Lane(folder, broker.url, speaking) as lane:
        heard = broker.subscribe()
        lane.start().wait_ready(heard)
        lane.feed(range(count))
        heard.wait("/decision", count)
        heard.wait_for("/alarm", lambda alarm: alarm["name"] == "publish_denied")
        heard.wait_for("/status", lambda status: status.get("backlog") == count)
        assert heard.on("/result") == []
        broker.set_acl(ALLOW)
        all_arrive(heard, count)
        lane.wait(lambda: "publish_denied" not in alarms(heard), "the alarm to clear")
    return f"{count} kept under an alarm, and sent in order once allowed"


def disk_refuses(folder, count):
    """The system refuses every write past a file's first kilobytes, from the very start."""
    limit, unlimited = resource.RLIMIT_FSIZE, resource.RLIM_INFINITY
    with Broker() as broker, Lane(folder, broker.url) as lane:
        heard = broker.subscribe()
        lane.start(["sh", "-c", 'ulimit -S -f 8; exec "$@"', "sh", *ASSAYLINE]).wait_ready(heard)
        for turn in (1, 2):
            lane.feed(range(count))
            heard.wait("/decision", turn * count)
            lane.wait(lambda: "disk_failing" in alarms(heard), "the alarm")
            assert len(heard.on("/result")) == (turn - 1) * count
            resource.prlimit(lane.process.pid, limit, (unlimited, unlimited))
            all_arrive(heard, turn * count)
            lane.wait(lambda: "disk_failing" not in alarms(heard), "the alarm to clear")
            resource.prlimit(lane.process.pid, limit, (4096, unlimited))
    return f"{2 * count} decided under an alarm, then stored and sent in order"


def second_station(folder):
    with Broker() as broker, Lane(folder, broker.url) as lane:
        heard = broker.subscribe()
        run = lane.start().wait_ready(heard)["run"]
        same_folder = {"name": "line2", "state_dir": str(lane.state)}
        for options, message in [
            ({}, "Another station named 'line1' is already on this broker"),
            (same_folder, "is in use by another station"),
        ]:
            with Lane(folder / "twin", broker.url, **options) as twin:
                assert twin.start().process.wait(60) == 2, twin.log
                assert message in twin.log
                assert "Traceback" not in twin.log
        lane.feed([1])
        all_arrive(heard, 1)
        assert {
            status.get("run")
            for status in heard.payloads("/status")
            if status["state"] != "waiting"
        } <= {run}
    return "the newcomer stops with a message; the first is not disturbed"
