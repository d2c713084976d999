"""The whole simulated rig, running in threads of this process.

with simulated_rig(World(person=3, act="wander"), "liberty", faults=Faults(lost_bytes=1e-4)) as rig:
    setup = RigSetup(sensor=SensorSetup(port=rig.port), camera=rig.camera.url)
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .camera import SimulatedCamera
from .terminal import Faults, SimulatedTracker
from .world import World


@dataclass(frozen=True)
class SimulatedRig:
    world: World
    port: str
    tracker: SimulatedTracker
    camera: SimulatedCamera


@contextmanager
def simulated_rig(
    world: World | None = None,
    device: str = "fastrak",
    *,
    baud: int = 115200,
    sensors: int = 1,
    faults: Faults | None = None,
) -> Iterator[SimulatedRig]:
    world = world or World()
    with ExitStack() as stack:
        link = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onscreen-rig-")), device)
        camera = stack.enter_context(closing(SimulatedCamera(world)))
        tracker = SimulatedTracker(world, link, device, baud, sensors, faults or Faults())
        yield SimulatedRig(world, str(link), stack.enter_context(closing(tracker)), camera)
