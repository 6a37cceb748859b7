import pytest

from sidelight.errors import UnusableInputError
from sidelight_training.colon.polyp_list import read_polyp_list

HEADER = "patient,lesion,position,x_lps_mm,y_lps_mm,z_lps_mm,diameter_mm\n"


def read(tmp_path, text):
    (tmp_path / "polyps.csv").write_text(text)
    return read_polyp_list(tmp_path / "polyps.csv")


def test_a_list_as_a_spreadsheet_saves_it(tmp_path):
    text = (
        "Polyps\n\nPatient ID;Lesion;Position;X;Y;Z;Size mm\nAB1;1,0;Left Decubitus;1,5;-2;3;7,5\n"
    )
    (polyp,) = read(tmp_path, text)
    assert (polyp.patient, polyp.lesion, polyp.position) == ("ab1", "1", "left_decubitus")
    assert (polyp.center_lps_mm, polyp.diameter_mm) == ((1.5, -2, 3), 7.5)


def test_tcia_rows_are_unsettled_even_without_slices(tmp_path):
    text = "TCIA Number,Slice# polyp Supine,Slice# polyp Prone,LESION 1.1\n1.2.3,147/275,,4\n"
    polyps = read(tmp_path, text)
    assert [(p.position, p.slice, p.settled) for p in polyps] == [
        ("supine", "147/275", False),
        ("prone", "", False),
    ]
    assert polyps[0].remarks == "LESION 1.1: 4"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "a,1,supine,1,,3,8\n", "Line 2, column 'y_lps_mm'"),
        (HEADER + "a,1,standing,1,2,3,8\n", "'standing' is none of"),
        (HEADER + "a,1,supine,1,2,3,0.8\n", "no diameter"),
        (HEADER + "a,1,supine,1,2,three,8\n", "three"),
        (HEADER + ",1,supine,1,2,3,8\n", "missing"),
        ("patient,lesion\na,1\n", "no column 'x_lps_mm'"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    with pytest.raises(UnusableInputError, match=cause):
        read(tmp_path, text)
