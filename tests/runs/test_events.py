from collections import Counter
from datetime import datetime, timedelta

import numpy as np
from PIL import ExifTags, Image
from support import clusters, read_rows

from fewlabel import Run
from fewlabel.files.vectors import Embeddings
from fewlabel.runs.events import Sharing, find_events

START = datetime(2024, 5, 1, 23)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def test_an_event_needs_one_folder_one_scene_and_no_pause():
    X, _ = clusters([6, 2, 20, 20, 20], noise=0.3)
    names = [f"{'b' if row == 5 else 'a'}/{row}" for row in range(len(X))]
    times = [*map(at, [0, 2, 4, 300, 301, 301, 302]), *[""] * 61]
    events = find_events(Embeddings(names, X), times)
    assert events[:7].tolist() == [0, 0, 0, 1, 1, 3, 2]
    assert len({*events}) == len(X) - 3
    line = Embeddings([*map(str, range(300))], clusters([300])[0])
    assert find_events(line, [*map(at, range(300))]) is None


def test_frames_share_what_the_subject_is_and_not_whether_it_shows():
    chances = np.array([[0.1, 0.4, 0.5], [0.9, 0.02, 0.08], [0, 0.5, 0.5], [0.2, 0.3, 0.5]], "f4")
    sharing = Sharing(np.array([0, 0, 0, 1]), np.array([0, 1, 1], "f4"))
    shared = sharing.shared(chances, np.array([-1, -1, 1, -1]), np.arange(4))
    assert shared.argmax(axis=1)[:2].tolist() == [1, 0]
    assert np.allclose(shared[:, 0], chances[:, 0])
    assert np.allclose(shared[2:], chances[2:])
    assert np.allclose(shared.sum(axis=1), 1)


def test_capture_times_give_a_column_days_and_one_question_per_event(example, tmp_path):
    (images := tmp_path / "images").mkdir()
    truth = {}
    for event, path in enumerate(np.array(example.paths)[np.isin(example.codes, [0, 1, 4])][:40]):
        for frame in range(3):
            taken, exif = START + timedelta(minutes=3 * event, seconds=frame), Image.Exif()
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %X}"
            picture = (
                Image.open(path)
                .convert("RGB")
                .rotate(
                    2 * frame,
                    Image.Resampling.BICUBIC,
                    fillcolor=Image.open(path).convert("RGB").getpixel((0, 0)),
                )
            )
            picture.save(images / (name := f"{event:02}-{frame}.jpg"), exif=exif)
            truth[name] = example.truth[path.name]
    run = Run(tmp_path / "run", images, detail="frame")
    asked = run.ask(20)
    assert max(Counter(name[:2] for name in asked).values()) == 1
    run.give(
        {name: truth[name] for name in asked}
        | {asked[0][:3] + f"{n}.jpg": truth[asked[0]] for n in range(3)}
    )
    run.give({name: truth[name] for name in run.ask(25, "measure")})
    run.write(result := run.fit())
    events = [result.file_names[row][:2] for row in result.leave_one_out.rows]
    assert len({*zip(events, result.leave_one_out.bursts, strict=True)}) == len({*events})
    assert result.accuracy.low <= np.mean(result.labels == [*truth.values()])
    assert read_rows(run.folder / "labels.csv")[4]["capture_time"] == "2024-05-01T23:03:01"
    assert str(run.give(run.folder / "labels.csv")).endswith("nothing new.")
    days = {
        day: round(sum(n.value for n in c.values()), -1) for day, c in run.counts("day").items()
    }
    assert days == {"2024-05-01": 60, "2024-05-02": 60}
