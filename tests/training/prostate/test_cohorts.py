import pytest

from sidelight.errors import UnusableInputError
from sidelight_training.prostate.cohorts import labelled_table, read_cohort, records_of
from sidelight_training.prostate.comparators import point_scores
from sidelight_training.prostate.figures import ipcw_auroc
from tests.support.needs import shared
from tests.support.prostate import in_cleveland_format, simulate_cohort

HEADER = "patient,psa,clinical_stage,months,recurrence\n"


@pytest.mark.parametrize(
    ("name", "men", "recurrences", "capra"),
    [("taylor-2010.csv", 168, 36, (0.770, 0.782)), ("hieronymus-2014", 103, 24, (0.681, 0.717))],
)
def test_public_cohorts_load_from_their_original_files(name, men, recurrences, capra):
    cohort = read_cohort([shared(f"data/prostate/{name}")])
    outcomes = cohort.outcomes
    assert (len(outcomes), outcomes.events.sum()) == (men, recurrences)
    patterns = {"gleason_primary", "gleason_secondary", "grade_group"}
    assert set(cohort.features) == {"age", "psa", "clinical_stage"} | patterns
    points = point_scores(records_of(cohort.table.astype(str)))["CAPRA"]
    found = outcomes.concordance(points), ipcw_auroc(outcomes, points, outcomes.censoring_weights())
    assert found == pytest.approx(capra, abs=0.001)


def test_the_external_cohort_is_mapped_as_fixed_and_never_trains(tmp_path):
    path = tmp_path / "external.csv"
    simulated = in_cleveland_format(simulate_cohort(50, seed=0))
    simulated.to_csv(path, index=False)
    table = read_cohort([path], for_testing=True).table
    untreated = simulated[simulated.PreopTherapy == 0]
    assert table.grade_group.tolist() == untreated.bGS.map({1: 1, 2: 2, 3: 4}).tolist()
    assert table.clinical_stage.tolist() == untreated["T.Stage"].map({1: 3, 2: 12}).tolist()
    assert "prostate_volume" not in table
    with pytest.raises(UnusableInputError, match="sealed external test set"):
        labelled_table([path])


def test_the_five_year_label_leaves_out_men_censored_earlier(tmp_path):
    path = tmp_path / "site.csv"
    path.write_text(
        HEADER + "A,5,T2a,59,no\nB,5,T1c,12,yes\nC,5,T2,61,yes\nD,5,T3a,60,0\nE,,T1c,9,1"
    )
    assert labelled_table([path]).to_numpy().tolist() == [
        ["B", 5, "T1c", 1],
        ["C", 5, "T2b", 0],
        ["D", 5, "T3a", 0],
    ]
    assert read_cohort([path]).inclusion == ["site.csv: 4 of 5 rows were included (incomplete: 1)."]


def test_a_stated_percent_positive_serves_where_the_counts_do_not_give_it(tmp_path):
    path = tmp_path / "site.csv"
    rows = "patient;cores_positive;% positive;margins;months;recurrence\nA;3/12;0,25;1;9,5;1,0\n"
    path.write_text(f"{rows}B;;37,5 %;0;70;0\n")
    cohort = read_cohort([path])
    assert cohort.table.percent_positive.tolist() == [25, 37.5]
    assert cohort.table.recurrence.tolist() == [1, 0]
    assert cohort.sources[0].unused_headers == ("margins",)
    path.write_text(f"{rows}B;;0,375;0;70;0\n")
    with pytest.raises(UnusableInputError, match="line 3: Percent positive must be"):
        read_cohort([path])


def test_a_missing_outcome_column_names_its_option(tmp_path):
    path = tmp_path / "site.csv"
    path.write_text(HEADER.replace("months", "follow_up") + "A,5,T1c,10,0\n")
    with pytest.raises(UnusableInputError, match=r"no column 'months'.* --time"):
        read_cohort([path])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,5,pT3,10,1", "line 3: clinical_stage: This is a pathological stage"),
        ("B,5,T1c,1800,1", "line 3: Follow-up must be"),
        ("B,5,T1c,10,maybe", "line 3: Recurrence must be"),
        ("B,5,T1c,10,2", "line 3: Recurrence must be"),
        (",5,T1c,10,1", "line 3: The patient has no id"),
        ("a,5,T1c,10,1", "several rows"),
    ],
)
def test_a_sites_bad_row_is_named(tmp_path, row, cause):
    path = tmp_path / "site.csv"
    path.write_text(f"{HEADER}A,5,T1c,10,0\n{row}\n")
    with pytest.raises(UnusableInputError, match=cause):
        read_cohort([path])
