import subprocess
import sys

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import get_decoder

from sidelight.imaging import decoder
from sidelight.imaging.assembly import load_series
from sidelight.imaging.headers import read_files
from sidelight.imaging.pixels import READABLE_SYNTAXES, THREADS, read_frames
from tests.support.ct_files import COLUMNS, ROWS, ct_series, enhanced, save
from tests.support.needs import program, shared


def read(paths):
    frames = [frame for instance in read_files(paths).instances for frame in instance.frames()]
    hu = np.zeros((len(frames), *frames[0].shape), np.int16)
    return hu, read_frames(frames, list(hu))


@pytest.mark.parametrize(
    ("attributes", "corner", "middle", "expected_hu"),
    [
        ({"RescaleIntercept": -1024, "PixelRepresentation": 0}, 0, 65535, (-1024, 32767)),
        ({"RescaleIntercept": -1024}, -32768, 32767, (-1024, 31743)),
        ({"RescaleIntercept": 1000}, -3000, 32767, (-1024, 32767)),
        ({"RescaleIntercept": -32768, "PixelRepresentation": 0}, 0, 32808, (-1024, 40)),
        ({"BitsStored": 12}, 0x0C18, 0xF064, (-1000, 100)),
        ({"BitsStored": 12, "PixelRepresentation": 0}, 0x8000, 0xF064, (0, 100)),
        ({"RescaleSlope": 2.5, "RescaleIntercept": -0.5}, -1000, 41, (-1024, 102)),
    ],
)
def test_stored_values_become_the_right_hu(tmp_path, attributes, corner, middle, expected_hu):
    stored = np.full((ROWS, COLUMNS), middle)
    stored[0, 0] = corner
    hu, _ = read(save(ct_series([0], stored=stored, **attributes), tmp_path))
    assert (hu[0, 0, 0], hu[0, 5, 5]) == expected_hu


def test_padding_is_air_but_water_is_not_padding(tmp_path):
    stored = np.full((ROWS, COLUMNS), 100)
    stored[0, :3], stored[5, 5] = (4000, 4095, 3999), 0
    padded, misnamed = ct_series([0, 1], stored=stored)
    padded.add_new("PixelPaddingValue", "SS", 4095)
    padded.add_new("PixelPaddingRangeLimit", "SS", 4000)
    misnamed.add_new("PixelPaddingValue", "SS", 0)
    hu, _ = read(save([padded, misnamed], tmp_path))
    assert hu[0, 0, :3].tolist() == [-1024, -1024, 3999]
    assert hu[1, 5, 5] == 0


@pytest.mark.parametrize("pack", [list, enhanced])
def test_each_slice_has_its_own_rescale(tmp_path, pack):
    images = [ct_series(RescaleIntercept=-100 * n)[n] for n in range(12)]
    volume = load_series(save(pack(images), tmp_path / "each"))
    np.testing.assert_array_equal(volume.hu, load_series(save(ct_series(), tmp_path / "one")).hu)


def test_compression_changes_nothing(tmp_path):
    plain = save(ct_series(range(3)), tmp_path / "plain")
    paths = []
    for syntax in (uid.JPEGLSLossless, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian):
        paths += save(enhanced(ct_series(range(3))), tmp_path / syntax, syntax)
    for path in plain:
        paths.append(tmp_path / f"jpeg-{path.name}")
        subprocess.run([program("dcmcjpeg"), path, paths[-1]], check=True)
    hu, failures = read(paths)
    assert not failures
    np.testing.assert_array_equal(hu, np.tile(read(plain)[0], (4, 1, 1)))


def test_one_real_slice_in_every_syntax():
    paths = sorted(shared("data/ct/formats/transfer-syntaxes").iterdir())
    hu, failures = read(paths)
    endings = [path.stem.split("1.2.840.10008.1.2")[1] for path in paths]
    errors_hu = np.abs(hu.astype(int) - hu[endings.index(".1")]).mean(axis=(1, 2))
    assert {endings[index] for index in failures} == {".4.51", ".4.53", ".4.55"}
    assert all("no decoder for JPEG" in reason for reason in failures.values())
    for index in set(range(len(paths))) - set(failures):
        lossy = endings[index] in (".4.50", ".4.81", ".4.91")
        assert errors_hu[index] <= (25 if lossy else 0), endings[index]


def test_every_syntax_that_we_offer_has_a_decoder():
    assert all(get_decoder(syntax).is_available for syntax in READABLE_SYNTAXES)


def test_damaged_pixels_fail_alone(tmp_path):
    images = ct_series(range(3))
    for image in images:
        image.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    images[0].PixelData = encapsulate([b"\xff\xd8 no picture\xff\xd9 "])
    paths = [tmp_path / f"{n}.dcm" for n in range(3)]
    for image, path in zip(images, paths, strict=True):
        image.save_as(path, enforce_file_format=True)
    hu, failures = read(paths)
    assert failures == {0: "the pixels are damaged"}
    np.testing.assert_array_equal(hu[2], images[2].pixel_array)


@pytest.mark.parametrize(
    ("spoil", "failures"),
    [
        (lambda jpeg, end: jpeg[: end - 60] + jpeg[end:], {0: "the pixels are damaged"}),
        (lambda jpeg, end: jpeg[:end] + bytes(400) + jpeg[end:], {0: "the pixels are damaged"}),
        (lambda jpeg, end: jpeg[:end] + bytes(12) + jpeg[end:], {}),
    ],
)
def test_a_jpeg_that_its_decoder_only_warns_about_is_not_taken_for_tissue(
    tmp_path, spoil, failures
):
    [plain] = save(ct_series([0]), tmp_path)
    subprocess.run([program("dcmcjpeg"), plain, path := tmp_path / "jpeg.dcm"], check=True)
    image = dcmread(path)
    jpeg = get_frame(image.PixelData, 0)
    image.PixelData = encapsulate([spoil(jpeg, jpeg.rindex(b"\xff\xd9"))])
    image.save_as(path)
    assert read([path])[1] == failures


def test_a_jpeg_ls_stream_without_its_end_never_reaches_the_decoder(tmp_path):
    [image] = ct_series([0])
    image.compress(uid.JPEGLSLossless)
    image.PixelData = encapsulate([get_frame(image.PixelData, 0)[:60]])
    with (tmp_path / "printed").open("w+b") as printed, pytest.raises(ValueError, match="cut"):
        decoder._decode(image, 0, printed)


def test_a_decoder_that_crashes_gives_a_reason_and_is_not_restarted_for_ever(tmp_path, monkeypatch):
    starts = tmp_path / "starts"
    crash = (
        f"import os; open({str(starts)!r}, 'ab', 0).write(b'x'); input(); os.kill(os.getpid(), 9)"
    )
    monkeypatch.setattr(decoder, "COMMAND", (sys.executable, "-S", "-c", crash))
    _, failures = read(save(ct_series(range(32)), tmp_path / "in", uid.RLELossless))
    assert list(failures.values()) == ["the decoder crashed"] * 32
    assert len(starts.read_bytes()) == THREADS * decoder.MAX_CRASHES
