from sidelight.inference.registry import active_model
from sidelight_training.prostate.cohorts import read_cohort
from sidelight_training.prostate.preparation import write_tables
from sidelight_training.protocol.ledger import Ledger
from sidelight_training.protocol.run_file import LEDGER_FILE
from tests.support.prostate import in_cleveland_format, simulate_cohort


def test_the_card_shows_the_ledgers_one_opening():
    model = active_model("prostate")
    ledger = Ledger([model.folder / LEDGER_FILE])
    (opening,), (result,) = ledger.openings, ledger.entries("result")
    assert (opening["reason"], model.card.test_openings) == ("", 1)
    assert result["test"] == model.card.model_dump(mode="json")["test"]
    assert "scored once before" in model.card.extras["survival"]["caveats"][0]
    (seal,) = ledger.entries("sealed")
    assert not any(key.endswith(("_ids", "_contents")) for key in seal)


def test_whoever_seals_the_external_cohort_again_inherits_its_opening(tmp_path):
    site, external = tmp_path / "site.csv", tmp_path / "external.csv"
    simulate_cohort(30, seed=0).to_csv(site, index=False)
    in_cleveland_format(simulate_cohort(30, seed=1)).to_csv(external, index=False)
    cohorts = read_cohort([site]), read_cohort([external], for_testing=True)
    sources = write_tables(*cohorts, tmp_path / "private", ledger=None)
    assert len(Ledger([sources.ledger]).openings) == 1
