import pytest

from swarm import globs


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src", "src/deep/a.py", "src2/a.py"),
        ("./src/", "src/a.py", "lib/src/a.py"),
        ("*.py", "src/a.py", "a.pyc"),
        ("src/**/*.py", "src/a.py", "a.py"),
        ("{src,lib}/*.{ts,tsx}", "lib/a.tsx", "lib/a.js"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
    ],
)
def test_a_pattern_matches_what_people_mean_by_it(pattern, inside, outside):
    assert globs.matches(inside, [pattern]) and globs.overlap([inside], [pattern])
    assert not globs.matches(outside, [pattern]) and not globs.overlap([outside], [pattern])


def test_two_patterns_overlap_unless_they_cannot():
    assert globs.overlap(["src/*"], ["*.py"])
    assert globs.overlap(["*.{ts,py}"], ["*.py"])
    assert not globs.overlap(["src/*.py"], ["docs/*", "src/*.md"])
