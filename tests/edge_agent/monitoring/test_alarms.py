from edge_agent.monitoring.alarms import Alarms


def test_changes_made_without_a_broker_are_sent_in_order_once_there_is_one():
    sent, online = [], False
    alarms = Alarms(lambda alarm: online and not sent.append(alarm), lambda *_: None)
    alarms.update({"drift": "a little"}, 1)
    (active,) = alarms.update({"drift": "a lot"}, 2)
    assert (active.message, active.time) == ("a lot", 1)
    online = True
    assert alarms.update({}, 3) == []
    assert [(alarm.active, alarm.time) for alarm in sent] == [(True, 1), (False, 3)]


def test_a_flickering_alarm_cannot_fill_the_audit_trail():
    events = []
    alarms = Alarms(lambda _: True, lambda kind, _: events.append(kind))
    for second in range(1000):
        alarms.update({} if second % 2 else {"instrument": "unplugged"}, second)
    assert events == ["alarm", "alarm_cleared"] * 5
