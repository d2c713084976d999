"""Chooses what to load of a gallery, so that naming a video costs the same however large the archive is."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from ..protocol.live_messages import ON_AIR_PREFIX
from ..protocol.names import folded
from ..protocol.records import Array
from .gallery import GalleryFile

_MOST_SEEN = 100  # This many people are always loaded,
_NAMED = 200  # and this many more of those who have a name,
_NEAREST = 2  # and this many for each face.
_PROTOTYPES = 12  # Of one person: the longest seen, and as many again of those that bear out their name.
_NAMESAKES = 4
_BATCH = 20_000


def shortlist(
    gallery: GalleryFile,
    models: Mapping[str, str],
    keys: Collection[str],
    faces: Array,
    names: Iterable[str],
    people: Iterable[int],
) -> set[int]:
    """Rows for `GalleryFile.load`: all that these videos showed before, and the people worth a comparison.

    Those are `people`, the owners of `names`, the most seen, and whoever is nearest to these embeddings.
    """
    ranked = [number for (number,) in gallery.rows("SELECT person FROM faces ORDER BY seconds DESC")]
    known, chosen = gallery.names(), {*ranked[:_MOST_SEEN], *people}
    named = [number for number in ranked if number in known]
    chosen.update(named[:_NAMED])
    wanted = dict.fromkeys(map(folded, names), _NAMESAKES)
    for number in named:
        if wanted.get(name := folded(known[number].name)):
            wanted[name] -= 1
            chosen.add(number)
    if len(faces) and len(chosen) < len(ranked):
        chosen |= _nearest(gallery, models.get("embedding", "unknown"), faces)
    rows = {row for key in keys for row in gallery.rows_of(key)}
    chosen.update(*map(gallery.people_in, keys))
    heirs = gallery.heirs()
    chosen |= {heirs.get(number) or number for number in chosen}
    for number in chosen | {old for old, heir in heirs.items() if heir in chosen}:
        for order in ("seconds DESC", "said DESC, claim IS NULL DESC, claim > '' DESC, seconds DESC"):
            query = f"SELECT rowid FROM prototypes WHERE person = ? ORDER BY {order}, source LIMIT ?"
            rows.update(row for (row,) in gallery.rows(query, number, _PROTOTYPES))
        # A voice is heard for no screen time, and a face that was corrected on air is seen for little.
        for kind in ("seconds = 0", f"source GLOB '{ON_AIR_PREFIX}*'"):
            query = f"SELECT rowid FROM prototypes WHERE person = ? AND {kind} LIMIT ?"
            rows.update(row for (row,) in gallery.rows(query, number, _PROTOTYPES))
    return rows


def _nearest(gallery: GalleryFile, maker: str, faces: Array) -> set[int]:
    query = """SELECT person, embedding FROM faces WHERE maker = ? AND length(embedding) = ? AND person > ?
        ORDER BY person LIMIT ?"""
    best, owners, last = np.empty((len(faces), 0), np.float32), np.empty((len(faces), 0), int), 0
    while rows := gallery.rows(query, maker, 2 * faces.shape[1], last, _BATCH):
        numbers, blobs = zip(*rows, strict=True)
        theirs = np.frombuffer(b"".join(blobs), "<f2").reshape(len(rows), -1).astype(np.float32)
        theirs /= np.linalg.norm(theirs, axis=1, keepdims=True) + 1e-9
        best = np.hstack([best, faces @ theirs.T])
        owners = np.hstack([owners, np.broadcast_to(numbers, (len(faces), len(rows)))])
        kept = np.argpartition(-best, min(_NEAREST, best.shape[1]) - 1, axis=1)[:, :_NEAREST]
        best, owners = np.take_along_axis(best, kept, 1), np.take_along_axis(owners, kept, 1)
        last = numbers[-1]
    return set(owners.ravel().tolist())
