from hypothesis import given
from hypothesis import strategies as st

from fewlabel.files.given import GivenLabels
from fewlabel.review.answers import Answers

NAMES, CLASSES = st.sampled_from(["a.jpg", "b\n.jpg", "é.jpg"]), st.sampled_from(["x", "y", "<z>"])


@given(
    st.lists(
        st.tuples(st.sampled_from(["label", "label", "rename", "undo"]), NAMES, CLASSES, CLASSES)
    )
)
def test_the_journal_replays_to_what_a_plain_history_gives(tmp_path_factory, steps):
    journal = tmp_path_factory.mktemp("run") / "answers.jsonl"
    answers, history = Answers(journal, GivenLabels({"a.jpg": "x"})), [{"a.jpg": "x"}]
    for step, name, one, other in steps:
        if step == "label":
            answers.label([name], one, None)
            history.append(history[-1] | {name: one})
        elif step == "rename" and one in answers.classes:
            answers.rename(one, other)
            history.append({n: other if c == one else c for n, c in history[-1].items()})
        elif step == "undo" and len(history) > 1:
            answers.undo(None)
            history.pop()
    assert answers.given.labels == history[-1]
    assert Answers(journal, GivenLabels({"a.jpg": "x"})).given.labels == history[-1]


def test_a_line_cut_off_by_a_crash_spoils_nothing(tmp_path):
    journal = tmp_path / "answers.jsonl"
    Answers(journal, GivenLabels()).label(["a.jpg"], "x", None)
    journal.write_bytes(journal.read_bytes() + b'{"label": "y", "na')
    Answers(journal, GivenLabels()).label(["b.jpg"], "X ", None)
    assert Answers(journal, GivenLabels()).given.labels == {"a.jpg": "x", "b.jpg": "x"}
