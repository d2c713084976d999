"""What the rig needs of the view-sphere database beyond saving views."""

import msgspec

from ..protocol.rig import HeadModel
from ..protocol.views import Cell, View
from .spheres import SphereDatabase


class RigDatabase(SphereDatabase):
    def change_head(self, name: str, head: HeadModel, stale: list[Cell], views: list[View]) -> None:
        """Saves a head model, and in the same commit swaps the views cut under the old one for new ones."""
        with self.writing():
            subject = self.add_subject(name)
            self.save_head_model(name, msgspec.json.encode(head))
            for cell in stale:
                self.rows(
                    "DELETE FROM views WHERE (subject, cell_yaw, cell_tilt) = (?, ?, ?)", subject, *cell
                )
            for view in views:
                self.save_view(name, view)
