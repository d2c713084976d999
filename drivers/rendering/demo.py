"""The scene that `onscreen demo` names: three keepers of an observatory, a silent visitor and a guest."""

from dataclasses import replace

from .screenplay import Character, Placement, Scene, StagedLine, StagedShot, StagedStrap

DEMO_SCENE = Scene(
    cast=(
        Character("Marit", looks=0, pitch_hz=215),
        Character("Idris", looks=1, pitch_hz=105),
        Character("Anselm", looks=2, pitch_hz=140),
        Character("Visitor", looks=3),
    ),
    shots=(
        StagedShot(2.4, (Placement("Marit", x=0.42, height=0.58, yaw_deg=(-12, 8, 22)),), backdrop=0),
        StagedShot(2.4, (Placement("Idris", x=0.58, height=0.54, yaw_deg=(-24, -10, 6)),), backdrop=1),
        # Both are in view for both lines, so only their lips tell who speaks.
        StagedShot(
            4.4,
            (
                Placement("Marit", x=0.29, y=0.44, height=0.44, yaw_deg=(14, 20, 24, 30, 72)),
                Placement("Idris", x=0.71, y=0.41, height=0.45, yaw_deg=(-80, -45, -22, -16, -20)),
            ),
            backdrop=2,
        ),
        StagedShot(2.8, (Placement("Anselm", height=0.56, yaw_deg=(80, 15, 0, -14)),), backdrop=3),
        # A reaction shot: Idris listens while Anselm goes on.
        StagedShot(
            1.8, (Placement("Idris", x=0.4, height=0.62, yaw_deg=(26, 12), tilt_deg=(0, -8)),), backdrop=4
        ),
        StagedShot(
            4.6,
            (
                Placement("Anselm", x=0.22, y=0.43, height=0.42, yaw_deg=(10, 18, 28)),
                Placement("Visitor", x=0.51, y=0.38, height=0.29, yaw_deg=(-18, -6, 22)),
                Placement("Marit", x=0.79, y=0.47, height=0.41, yaw_deg=(-34, -18, -8)),
            ),
            backdrop=5,
        ),
    ),
    lines=(
        StagedLine("Marit", 0.2, 2.2, "Who left the dome open all night?"),
        StagedLine("Idris", 2.6, 4.6, "I was waiting for the comet."),
        StagedLine("Marit", 5.0, 6.8, "There is snow in the telescope."),
        StagedLine("Idris", 7.1, 9.0, "That explains the extra stars."),
        StagedLine("Anselm", 9.7, 11.8, "I have already named forty of them."),
        StagedLine("Anselm", 12.1, 13.6, "The letter went at dawn."),
        StagedLine("Anselm", 14.1, 16.0, "Our guest has come to see them."),
        StagedLine("Marit", 16.3, 18.2, "Then nobody touch the heating."),
    ),
)

# The guest is in neither the subtitles nor the script, and only his second shot has a lower third.
DEMO_WITH_GUEST = replace(
    DEMO_SCENE,
    cast=(*DEMO_SCENE.cast, Character("Henrik Okafor", looks=6)),
    shots=(
        *DEMO_SCENE.shots,
        StagedShot(1.2, (Placement("Henrik Okafor", x=0.62, height=0.44, yaw_deg=(-18, -6)),), backdrop=6),
        StagedShot(3.6, (Placement("Henrik Okafor", y=0.4, height=0.54, yaw_deg=(-6, 8)),), backdrop=7),
    ),
    straps=(StagedStrap(("Dr. Henrik Okafor", "Astronomer"), 19.9, 23.2),),
)
