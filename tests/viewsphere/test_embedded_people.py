import heads
import numpy as np
import pytest
from model_files import dlib_folder

from onscreen.app.spheres.people import Eyes
from onscreen.viewsphere.embedded_people import EmbeddedPeople
from onscreen.vision.embedding import Embedder
from onscreen.vision.models.finding import find_models


def test_odds_fall_with_the_angle_and_with_the_number_known_and_drawn_faces_are_declined():
    finder, embedder = Eyes().finder, Embedder(find_models(dlib_folder(), "yunet").embedder_path)
    drawn = [finder.in_view(heads.view(seed, 0, 0)) for seed in (1, 2)]
    people = EmbeddedPeople(embedder, "dlib", drawn)
    assert not people.add("Drawn", people.embed(drawn).mean(axis=0)) and not people.names

    people.learn("Drawn", drawn[0])
    assert not people.names

    ines, tomas = np.eye(embedder.length)[:2]
    assert people.add("Ines", 7 * ines)  # A mean's length says nothing.
    alone = people.log_odds(ines)["Ines"]
    assert alone > 3 and people.log_odds(0.9 * ines)["Ines"] < -3
    assert people.add("Tomas", tomas)
    assert people.log_odds(ines) == {
        "Ines": pytest.approx(alone - np.log(2)),
        "Tomas": pytest.approx(-173, abs=9),
    }
