"""The actions of `onscreen sphere` that look at faces: enrol, learn, predict and evaluate."""

import csv
import logging
import sys
from argparse import Namespace

from msgspec.structs import replace

from ...drivers.picture_files import read_picture
from ...protocol.csv_text import safe_cell
from ...protocol.errors import InputError
from ...protocol.records.spheres import Method, Recipe
from ...store.sphere_models import check_model_path, save_model
from ...store.spheres import SphereDatabase
from ...viewsphere.faces import cut_view
from ...viewsphere.methods import open_reader, shipped_model
from ...viewsphere.reading import Follower
from ..terminal import counted
from .database_actions import add_to
from .evaluation import evaluate
from .people import Eyes, learn_model, open_model

log = logging.getLogger(__name__)


def _enrol(args: Namespace) -> None:
    eyes = Eyes(args.models)
    reader = open_reader(shipped_model(), eyes.appearance.both_ways, eyes.finder)
    rows = []
    for path in args.images:
        face = eyes.finder.in_picture(picture := read_picture(path))
        if face.points_px is None:
            raise InputError(path, "shows no face")
        if sum(other.box_px[3] > 0.7 * face.box_px[3] for other in eyes.finder.anywhere(picture, 320)) > 1:
            raise InputError(path, "shows several faces of like size: crop it to one")
        view = cut_view(picture, face.box_px, *reader.reported(reader.read(face).pose_deg).tolist())
        rows.append((args.subject, "", replace(view, quality=face.score, measured=False)))
    add_to(args.db, rows)


def _learn(args: Namespace) -> None:
    recipe = _recipe(args.method or "discriminant", args)
    if recipe.method == "discriminant":
        _refuse_papers_options(args)
    check_model_path(args.out)
    with SphereDatabase(args.db) as database:
        save_model(args.out, learn_model(database, args.subject, recipe, Eyes(args.models)))
    log.info("Wrote %s. Use it with `onscreen track --model`.", args.out)


def _predict(args: Namespace) -> None:
    model, eyes = open_model(args.model), Eyes(args.models)
    reader = open_reader(model, eyes.appearance.both_ways, eyes.finder)
    follower = Follower(reader, kalman=not args.no_kalman, zero=not args.no_zero)
    rows, faceless = [], []
    for path in args.images:
        face = eyes.finder.in_picture(read_picture(path))
        if args.sequence:
            pose_deg, roll_deg = follower.step(face), follower.roll_deg
        else:
            reading = reader.read(face)
            pose_deg, roll_deg = reader.reported(reading.pose_deg), reading.roll_deg
        seen = face.points_px is not None
        yaw, tilt, roll = (f"{angle:z.2f}" for angle in (*pose_deg, roll_deg))
        rows.append([safe_cell(str(path)), yaw, tilt, int(seen), roll])
        faceless += [] if seen else [path]
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [["path", "yaw_deg", "tilt_deg", "face_found", "roll_deg"], *rows]
    )
    if faceless:
        pictures = counted(len(faceless), "picture")
        log.warning(
            "No face was found in %s, such as %s: the whole was read as a head.", pictures, faceless[0]
        )
    if follower.zero_deg is not None and follower.zero_deg.any():
        note = "The first frame was taken as facing the camera, which moves yaw by %+.1f and tilt by %+.1f."
        log.info(f"{note} --no-zero turns that off.", *-follower.zero_deg)


def _evaluate(args: Namespace) -> None:
    if args.method == "discriminant":
        _refuse_papers_options(args)
    methods: list[Method] = [args.method] if args.method else ["person", "mean", "similarity", "discriminant"]
    recipes = [_recipe(method, args) for method in methods]
    if not args.method and not args.filters:
        recipes.insert(-1, replace(recipes[-2], filters="hog"))
    with SphereDatabase(args.db) as database:
        settings = {name: getattr(args, name) for name in ("prototypes", "splits", "seed", "stride")}
        print(evaluate(database, Eyes(args.models), recipes, **settings).tables(), end="")


def _recipe(method: Method, args: Namespace) -> Recipe:
    if method == "discriminant":
        return Recipe()
    return Recipe(
        method=method,
        measure=args.measure or "pearson",
        filters=args.filters or ("gabor" if method == "person" else "none"),
        components=args.pca or 0,
        align=args.align,
    )


def _refuse_papers_options(args: Namespace) -> None:
    for option in ("measure", "filters", "pca", "align"):
        if getattr(args, option):
            raise InputError(
                f"--{option}", "belongs to the paper's methods: add --method similarity, mean or person"
            )


ACTIONS = {"enrol": _enrol, "learn": _learn, "predict": _predict, "evaluate": _evaluate}
