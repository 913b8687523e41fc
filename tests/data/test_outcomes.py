import numpy as np
import pytest

from survproto.data.sources import load
from survproto.errors import UserError


@pytest.fixture
def read(folder):
    return lambda text, **settings: load(path=folder({"survival.csv": text}), **settings)


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        ("1.0", "0.0"),
        ("Dead", "Alive"),
        (" DEAD ", " alive"),
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("TRUE", "false"),
    ],
)
def test_status_words_are_understood_and_shown(read, facts, event, censored):
    cohort = read(f"patient,time,status\nA,400,{event}\nB,500,{censored}\n")
    assert cohort.outcome.event.tolist() == [True, False]
    assert facts(cohort, "outcomes")["status read as event"] == event.strip()


def test_one_and_two_need_a_mapping(read):
    text = "patient,time,status\nA,400,2\nB,500,1\n"
    with pytest.raises(UserError, match=r"status '2'.*dataset.event_coding"):
        read(text)
    assert read(text, event_coding={1: 0, 2: 1}).outcome.event.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "settings", "days"),
    [
        ("sampleNames,status,times\nA,1.0,730.5\n", {}, 730.5),
        ("sample_name,event_observed,survival_times\nA,1,730.5\n", {}, 730.5),
        ("sample,OS,OS.time,PFI,PFI.time\nA,1,730.5,0,3\n", {}, 730.5),
        ("sample,OS,OS.time,OS.unit\nA,1,24,months\n", {}, 730.5),
        ("PATIENT_ID,DFS_MONTHS,OS_STATUS,OS_MONTHS\nA,3,1:DECEASED,24\n", {}, 730.5),
        ("id,OS,status\nA,730.5,dead\n", {}, 730.5),
        ("id,Time (years),Event\nA,2,1\n", {}, 730.5),
        ("id,time,event\nA,2,1\n", {"time_unit": "years"}, 730.5),
        ("id,vital_status,days_to_death,days_to_last_followup\nA,Dead,700,500\n", {}, 700),
        (
            "n,who,fu,d\n1,A,900,1\n",
            {"id_column": "who", "time_column": "fu", "event_column": "d"},
            900,
        ),
    ],
)
def test_columns_and_units(read, text, settings, days):
    outcome = read(text, **settings).outcome
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([days], [True])


def test_times_that_cannot_be_days_need_a_unit(read):
    text = "patient,time,event\nA,24,1\n"
    with pytest.raises(UserError, match=r"only 24. Set dataset.time_unit"):
        read(text)
    assert read(text, time_unit="days").outcome.time.tolist() == [24]
    assert read(text, features={"mrna": ["g1"]}, scoring=True).outcome.time[0] == 24


def test_times_keep_double_precision(read):
    time = read("patient,time,event\nA,1000.00000002,1\nB,1000.00000001,1\n").outcome.time
    assert time[0] > time[1]


def test_identical_rows_collapse(read):
    cohort = read("patient,time,event\nA,400,1\nB,500,0\nA,400.0,Dead\nA,,\n")
    assert cohort.outcome.time.tolist() == [400, 500]


def test_zero_is_kept_and_unusable_times_are_listed(read, facts):
    cohort = read("patient,time,event\nA,0,1\nB,-5,0\nC,,1\nD,700,\n")
    assert (list(cohort.patients), cohort.outcome.time.tolist()) == (["A"], [0])
    found = facts(cohort, "outcomes")
    assert found["unusable: negative time"] == "1: B"
    assert found["unusable: status without time"] == "1: C"
    assert found["unusable: time without status"] == "1: D"
    assert facts(cohort, "cohort")["dropped: no usable outcome"] == "2: B, C"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("patient,time,event\nA,400,1\nB,5,0\nB,6,0\n", {}, "disagree on time for B"),
        ("patient,time,event\nA,400,1\nB,500,lost\n", {}, "'lost' .first in row 'B'"),
        ("patient,time,event\nA,400,0\nB,500,0\n", {}, "none of the 2 patients had the event"),
        ("patient,time,event\nA,inf,1\n", {}, "row 'A', column 'time': the value is infinite"),
        ("patient,time,event\nA,2020-01-03,1\n", {}, "holds dates.*dataset.start_column"),
        ("patient,time,event\n,months,\nA,4,1\n", {}, "'months' is not a number"),
        ("patient,time,event\nA,1.856,1\nB,730,0\n", {}, "may have decimals or thousands"),
        ("patient,time,time,event\nA,4,5,1\n", {}, "different columns that are all named 'time'"),
        ("patient,fu,d\nA,400,1\n", {}, "no time and status among fu, d"),
        ("patient,time,censored\nA,400,1\n", {"event_column": "censored"}, "event or not"),
        ("patient,OS,OS.time,PFI.time\nA,1,4,3\n", {"time_column": "PFI.time"}, "needs both"),
        ("patient,OS_MONTHS,OS_STATUS\nA,4,1\n", {"time_unit": "days"}, "as days, months"),
        ("patient,time,event\nA,4,1\n", {"time_unit": "hours"}, "given as hours"),
        ("patient,time,event\n,4,1\n", {}, "has no ids"),
        (None, {}, "has no outcomes"),
    ],
)
def test_bad_outcomes_are_refused(read, text, settings, message):
    with pytest.raises(UserError, match=message):
        read(text, **settings)


def test_folds_follow_patients_and_repeats(folder):
    folds = load(path=folder({"folds.csv": "patient,repeat_10,repeat_2\nc,0,1\na,1,0\n"})).folds
    np.testing.assert_array_equal(folds, [[0, 1], [-1, -1], [1, 0]])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ("patient,repeat_0\nA,0\nB,1.5\n", "the fold of B is 1.5"),
        ("patient,repeat_0\nA,0\nB,1\nA,1\n", "disagree on repeat_0 for A"),
        ("patient,repeat_0\nA,0\nB,0\nC,0\n", "not split"),
        ("patient,repeat_0\nX,0\nY,1\n", "It has X, Y; they have A, B, C"),
        ("patient,split\nA,0\nB,1\n", "needs the columns"),
    ],
)
def test_bad_folds_are_refused(folder, folds, message):
    with pytest.raises(UserError, match=message):
        load(path=folder({"folds.csv": folds}))
