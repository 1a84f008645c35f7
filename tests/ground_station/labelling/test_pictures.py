import shutil

import cv2
import numpy as np
import pytest

from edge.capture import run_survey
from edge.images import read_photo
from firmware_bridge.errors import RowscoutError
from ground_station.labelling import LabellingSession
from ground_station.labelling.changes import PointChange, RatingChange
from ground_station.labels import read_folder, read_ratings
from ground_station.simulator import draw_cluster


def click(session, name):
    session.labels.change(PointChange(kind="grapes", photo=name, add=[(5, 5, "grape")]))


def test_a_video_gives_a_frame_a_second_and_keeps_those_that_are_labelled(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "row.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 5, (64, 48))
    for number in range(15):
        writer.write(np.full((48, 64, 3), 15 * number, np.uint8))
    writer.release()
    session = LabellingSession(tmp_path / "row.mp4")
    names = [each.name for each in session.gallery.for_task("grapes")]
    assert [name[-10:] for name in names] == ["000000.jpg", "000005.jpg", "000010.jpg"]
    click(session, names[2])
    (entry,) = read_folder(tmp_path / "row-labels")
    assert read_photo(entry.path).mean() == pytest.approx(150, abs=6)
    assert LabellingSession(tmp_path / "row.mp4").labels.tally("grapes").labelled == names[2:]


def test_a_survey_gives_its_frames_and_its_thumbnails(tmp_path):
    (tmp_path / "frames").mkdir()
    rng = np.random.default_rng(0)
    row = cv2.resize(rng.uniform(0.6, 1.3, (24, 70, 1)) * (50, 130, 70), (1400, 480)).astype(np.uint8)
    cluster = draw_cluster(rng, 0.1, 14)
    height, width = cluster.berry_mask.shape
    row[150 : 150 + height, 600 : 600 + width][cluster.berry_mask] = cluster.pixels[cluster.berry_mask]
    for number in range(12):
        cv2.imwrite(str(tmp_path / "frames" / f"f{number}.png"), row[:, 60 * number :][:, :640])
    (tmp_path / "rig.toml").write_text("bunch_px = 160")
    run_survey(
        str(tmp_path / "frames"),
        config=tmp_path / "rig.toml",
        model="blue",
        out=str(tmp_path / "surveys"),
        fps=5,
    )
    session = LabellingSession(tmp_path / "surveys")
    assert len(session.gallery.for_task("boxes")) == 12
    name = session.suggest("compactness", [])[0]
    (bunch,) = session.labels.bunches(name)
    session.labels.change(RatingChange(kind="compactness", photo=name, add=[(bunch.number, 7)]))
    (rated,) = read_ratings(session.folder.root / "ratings.csv")
    assert (session.folder.root / "surveys" / f"{rated.name.survey}.sqlite").is_file()
    assert (session.labels.read("compactness", name).marks, session.labels.tally("compactness").labelled) == (
        [(bunch.number, 7)],
        [name],
    )
    assert "Rate 9 more bunches" in session.readiness("compactness").missing

    shutil.rmtree(tmp_path / "frames")
    assert "only thumbnails" in LabellingSession(tmp_path / "surveys").labels.tally("boxes").fault


def test_another_cameras_photo_of_the_same_name_gets_labels_of_its_own(photos, tmp_path):
    (tmp_path / "later").mkdir()
    shutil.copy(photos / "vine1.png", tmp_path / "later" / "vine0.png")
    click(LabellingSession(photos, tmp_path / "data"), "vine0.png")
    assert len(LabellingSession(photos, tmp_path / "data").gallery.pictures) == 4
    session = LabellingSession(tmp_path / "later", tmp_path / "data")
    assert [
        len(session.labels.read("grapes", each.name).marks) for each in session.gallery.pictures.values()
    ] == [0, 1]


def test_labels_kept_among_the_photos_do_not_hide_the_other_photos(photos):
    click(LabellingSession(photos, photos), "vine0.png")
    session = LabellingSession(photos)
    assert (len(session.gallery.pictures), session.labels.tally("grapes").labelled) == (4, ["vine0.png"])


def test_suggestions_stand_for_many_photos_unlike_the_labelled(tmp_path, monkeypatch):
    monkeypatch.setattr("ground_station.labelling.suggest.LOOKING_S", 60)
    (tmp_path / "photos").mkdir()
    colours = {"day": ((50, 130, 70), 8), "dusk": ((90, 40, 40), 4), "cap": ((0, 0, 0), 1)}
    for name, (colour, count) in colours.items():
        for number in range(count):
            cv2.imwrite(
                str(tmp_path / "photos" / f"{name}{number}.png"), np.full((9, 9, 3), colour, np.uint8)
            )
    (tmp_path / "photos" / "damaged.jpg").write_bytes(b"half")
    session = LabellingSession(tmp_path / "photos")
    click(session, "day3.png")
    suggested = session.suggest("grapes", [])
    assert suggested[0].startswith("dusk")
    assert not {"day3.png", "damaged.jpg"} & set(suggested)


@pytest.mark.parametrize(
    ("name", "fault"), [("", "holds no photos"), ("notes.doc", "not a video that Rowscout reads")]
)
def test_what_cannot_be_labelled_is_explained_and_leaves_nothing(tmp_path, name, fault):
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "notes.doc").write_text("rows 1 to 9")
    with pytest.raises(RowscoutError, match=fault):
        LabellingSession(tmp_path / "card" / name)
    assert list(tmp_path.rglob("*-labels")) == []
