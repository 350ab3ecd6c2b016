from foveate.collection.search.moments import moments_of
from foveate.core.members import Member

FRAMES = [Member(bytes([second]), None, second, second + 1) for second in range(6)]


def spans(*scores):
    asked = dict(zip((frame.key for frame in FRAMES), scores, strict=True))
    return [moment.span for moment in moments_of(FRAMES, {key: score for key, score in asked.items() if score}, asked)]


def test_a_frame_that_the_deadline_cut_off_neither_splits_nor_prolongs_a_moment():
    assert spans(None, 0.9, None, None, 0.8, None) == [(1, 5)]
    assert spans(0.9, 0.1, 0.1, 0.1, 0.1, 0.8)[:2] == [(0, 1), (5, 6)]
